import { readFileSync } from "node:fs";

import { test as base, expect, type Locator, type Page } from "@playwright/test";

import { Server } from "./server";

export const test = base.extend<{ empty: Server; ownDemo: Server; faults: void }, { demo: Server }>({
  /** Shared, so tests only read it. */
  demo: [({}, use) => serve(["--demo"], use), { scope: "worker" }],
  ownDemo: ({}, use) => serve(["--demo"], use),
  empty: ({}, use) => serve([], use),
  /** Every test fails on an uncaught error, a breach of the content policy, or a request to another host. */
  faults: [
    async ({ page }, use) => {
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
      page.on(
        "request",
        (request) => /^https?:\/\/(?!127\.0\.0\.1:)/.test(request.url()) && faults.push(request.url()),
      );
      await use();
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

async function serve(flags: string[], use: (server: Server) => Promise<void>): Promise<void> {
  const server = await new Server(flags).start();
  await use(server);
  await server.remove();
}

export const ANALYST = ["--subject", "analyst", "--group", "analysts"];

export const card = (page: Page, name: string): Locator => page.locator(`.card[data-name=${JSON.stringify(name)}]`);
export const panel = (page: Page): Locator => page.getByRole("complementary", { name: "Details" });
export const tab = (page: Page, name: string): Locator =>
  page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });
export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole("button", { name, exact: true });

export async function settled(page: Page): Promise<void> {
  await expect(page.locator("h1")).toBeVisible();
  await expect(page.locator(".loading, [aria-busy=true]")).toHaveCount(0);
}

export async function downloaded(page: Page, name: string): Promise<Buffer> {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await download.path());
}
