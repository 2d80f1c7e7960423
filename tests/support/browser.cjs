// Drives headless Chromium for browser.rs. It reads a command a line, and answers each with a line, both as JSON.

const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

async function main([executablePath, timeout]) {
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.setDefaultTimeout(Number(timeout));

  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.stack));
  // A refused request is logged too, and the tests cause those on purpose.
  page.on("console", (line) => line.text().startsWith("Failed to load resource") || complaints.push(line.text()));

  const commands = {
    open: async (url) => void (await page.goto(url)),
    see: (selector) => page.locator(selector).filter({ visible: true }).first().textContent(),
    gone: (selector) => page.locator(selector).first().waitFor({ state: "detached" }),
    texts: (selector) => page.locator(selector).allTextContents(),
    click: (selector) => page.locator(selector).click(),
    press: (key) => page.keyboard.press(key),
    type: (text) => page.keyboard.type(text),
    resize: (width) => page.setViewportSize({ width: Number(width), height: 900 }),
    prefer: (colorScheme) => page.emulateMedia({ colorScheme }),
    evaluate: (expression) => page.evaluate(expression),
    complaints: async () => complaints,
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, argument] = JSON.parse(line);
    const answer = await commands[name](argument).then(
      (value) => ({ value }),
      async (error) => ({ error: [error.message, ...complaints, await page.innerText("body")].join("\n") }),
    );
    console.log(JSON.stringify(answer));
  }
  await browser.close();
}

main(process.argv.slice(2));
