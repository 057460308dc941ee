import { once } from "node:events";
import { createInterface } from "node:readline";

import { expect, type Page } from "@playwright/test";

import { button, panel, test as base } from "./fixtures";
import { Provider } from "./provider";
import { Server } from "./server";

const config = (issuer: string, more: string) => `
[auth]
issuer = "${issuer}"
client_id = "lineage"
secret_env = "SHARED"
${more}
[[grant]]
groups = ["editor", "temp"]
write = ["d.*"]
[[grant]]
groups = ["temp"]
deny = ["d.hr.*"]
`;

const test = base.extend<{ provider: Provider; serve: (more?: string) => Promise<Server> }>({
  provider: async ({}, use) => {
    const provider = await new Provider().listen();
    await use(provider);
    provider.close();
  },
  serve: async ({ provider }, use) => {
    const servers: Server[] = [];
    await use(async (more = "") => {
      const server = new Server([], { SHARED: "a secret that two servers of a test share", CLIENT: "a:b c" });
      servers.push(server.configure(config(provider.issuer, more)));
      await (await server.start()).connect(["d.hr.pay", "d.s.costs"]);
      return server;
    });
    await Promise.all(servers.map((server) => server.remove()));
  },
});

const COMPANY = "Sign in with your company account";

async function logIn(page: Page, login: string): Promise<void> {
  await page.getByLabel("Login").fill(login);
  await page.getByLabel("Login").press("Enter", { noWaitAfter: true });
}

test("it returns to the page asked for, renews on any replica, and signs out", async ({ page, provider, serve }) => {
  const [server, replica] = [await serve('client_secret_env = "CLIENT"'), await serve('client_secret_env = "CLIENT"')];
  provider.admit([server.url], { secret: "a:b c", renewsEvery: 4 });
  await page.route("**/auth/token", async (route) => {
    await route.fulfill({ response: await route.fetch({ url: `${replica.url}/auth/token` }) });
  });
  await page.goto(`${server.url}/?asset=d.s.costs`);
  await button(page, COMPANY).click();
  await logIn(page, "temp");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("costs");
  expect(page.url()).toBe(`${server.url}/?asset=d.s.costs`);
  await page.goto(`${server.url}/?asset=d.hr.pay`);
  await expect(page.getByText("There is no asset d.hr.pay")).toBeVisible();
  await page.goBack();

  await expect.poll(() => provider.events.filter((event) => event === "refresh_token").length).toBeGreaterThan(1);
  await page.reload();
  await button(page, "Edit").click();
  await panel(page).getByLabel("Description").fill("By hand");
  await button(page, "Save").click();
  await expect.poll(() => server.run(["query"], "{ changes { nodes { actor } } }")).toContain("temp@example.com");

  await button(page, "Sign out").click();
  await button(page, COMPANY).click();
  await logIn(page, "nobody");
  await expect(page.getByRole("alert")).toContainText("access_denied");
  expect(provider.events).toContain("revoked");
});

test("a session that ends keeps the form, and goes on in a window of its own", async ({ page, provider, serve }) => {
  const server = await serve();
  provider.admit([server.url], { renewsEvery: 4 });
  await page.goto(`${server.url}/?asset=d.s.costs`);
  await button(page, COMPANY).click();
  await logIn(page, "editor");
  await button(page, "Edit").click();
  await panel(page).getByLabel("Description").fill("Half written");

  provider.departed.add("editor");
  await expect(page.getByRole("region", { name: "Sign in again" })).toBeVisible();
  provider.departed.clear();
  await page.context().clearCookies();
  const [popup] = await Promise.all([page.waitForEvent("popup"), button(page, COMPANY).click()]);
  await logIn(popup, "editor");
  await expect(page.getByRole("region", { name: "Sign in again" })).toBeHidden();
  await button(page, "Save").click();
  await expect(panel(page).getByRole("paragraph").filter({ hasText: "Half written" })).toBeVisible();
});

test("an answer that this tab did not ask for signs nobody in", async ({ page, provider, serve }) => {
  const server = await serve();
  provider.admit([server.url]);
  await page.goto(`${server.url}/auth/callback?code=theirs&state=theirs`);
  await expect(page.getByRole("alert")).toContainText("did not begin in this tab");
  expect(provider.events).toEqual([]);
});

for (const renewsEvery of [1, undefined]) {
  test(`lineage login, ${renewsEvery ? "with" : "without"} refresh tokens`, async ({ page, provider, serve }) => {
    const server = await serve();
    provider.admit([server.url], { renewsEvery: renewsEvery && renewsEvery + 1 });
    const elsewhere = new Server([], { LINEAGE_URL: server.url });
    const login = elsewhere.spawn(["login", "--no-browser"]);
    const exit = once(login, "exit");
    for await (const line of createInterface(login.stderr)) {
      if (!line.includes(provider.issuer)) continue;
      await page.goto(line.trim());
      break;
    }
    await logIn(page, "temp");
    await expect(page.getByText("go back to your terminal")).toBeVisible();
    expect((await exit)[0]).toBe(0);

    const ask = () => elsewhere.run(["query"], "{ viewer { name } assets { totalCount } }").replace(/\s/g, "");
    // The provider runs in this process, which a command that waits for it would block.
    const askLater = async () => once(elsewhere.spawn(["sources"]), "exit").then(([status]) => status as number);
    if (renewsEvery)
      await expect.poll(async () => [await askLater(), provider.events.at(-1)]).toEqual([0, "refresh_token"]);
    else expect(ask()).toBe('{"data":{"assets":{"totalCount":1},"viewer":{"name":"temp@example.com"}}}');
    await once(elsewhere.spawn(["logout"]), "exit");
    expect(await askLater()).toBe(2);
    await elsewhere.remove();
  });
}
