// Light or dark: the system's choice, until the person makes their own.

const CHOICE = "furrow.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  const choice = localStorage.getItem(CHOICE);
  return choice ? choice === "dark" : system.matches;
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(CHOICE) ?? "system";
}

export function toggleTheme() {
  const wantsDark = !isDark();
  if (wantsDark === system.matches) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, wantsDark ? "dark" : "light");
  applyTheme();
}
