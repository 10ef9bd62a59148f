// Usage: consent.js CHROMIUM AUTHORIZE-URL ERROR-URL
// In headless Chromium at a phone's width, axe checks an error page and the consent
// page, light and dark. Then the keyboard allows. It prints what it saw, as JSON.
import axe from "axe-core";
import { chromium } from "playwright-core";

const [executablePath, authorizeUrl = "", errorUrl = ""] = process.argv.slice(2);
const redirectUri = new URL(authorizeUrl).searchParams.get("redirect_uri") ?? "";

// Every name but loopback fails to resolve, so the browser can reach nothing else.
const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage({ viewport: { width: 320, height: 640 } });
  const faults: string[] = [];
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  for (const url of [errorUrl, authorizeUrl]) {
    await page.goto(url);
    await page.evaluate(axe.source);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false })");
      faults.push(...violations.map((violation) => `${colorScheme}: ${violation.id}`));
    }
    if (await page.evaluate<boolean>("document.documentElement.scrollWidth > 320")) faults.push("wider than a phone");
  }

  const returned = page.waitForRequest((request) => request.url().startsWith(redirectUri));
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  console.log(JSON.stringify({ end: (await returned).url(), faults }));
} finally {
  await browser.close();
}
