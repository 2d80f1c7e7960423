// `make screenshot`: takes the pictures of the console that the docs show. Usage: take.cjs FURROW TOOLS FOLDER

const { join } = require("node:path");
const { chromium } = require("playwright-core");
const { withEstate } = require("./estate.cjs");

const [furrow, tools, folder] = process.argv.slice(2);

withEstate(furrow, tools, async (url) => {
  const browser = await chromium.launch({ executablePath: join(tools, "bin/chromium") });
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 780 }, colorScheme: "light" });
    await page.goto(url);
    for (const [name, phase] of Object.entries({ dns: "Drifted", monitoring: "Failed", queue: "Needs approval" })) {
      await page.locator(`.row[data-item$="/${name}"] .badge`, { hasText: phase }).waitFor();
    }
    await page.locator(".icon-spinner").first().waitFor({ state: "detached" });
    await page.screenshot({ path: join(folder, "console.png") });

    await page.emulateMedia({ colorScheme: "dark" });
    await page.locator('.row[data-item="platform/database"]').click();
    await page.locator(".fold.destructive").first().waitFor();
    await page.screenshot({ path: join(folder, "console-plan.png") });
  } finally {
    await browser.close();
  }
});
