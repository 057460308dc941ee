import { AxeBuilder } from "@axe-core/playwright";
import { expect } from "@playwright/test";

import { settled, test } from "./fixtures";

const SCREENS = {
  start: "",
  browse: "?page=browse&catalog=warehouse",
  list: "?asset=warehouse.mart.customers",
  graph: "?asset=warehouse.staging.order_lines&view=graph",
  columns: "?asset=warehouse.mart.customers&view=graph&level=columns&column=warehouse.mart.customers.email",
  impact: "?asset=shop.public.orders&view=impact",
  causes: "?asset=superset.dashboard.revenue&view=causes",
  versions: "?asset=ml.prod.churn@1&view=versions",
  task: "?task=nightly_load.order_items&namespace=airflow",
  overview: "?page=overview",
  reports: "?page=reports&view=classified",
  check: "?page=check",
  compare: "?page=compare&a=warehouse.mart.daily_revenue.revenue&b=warehouse.mart.product_sales.revenue",
};

for (const [screen, query] of Object.entries(SCREENS)) {
  test(`axe finds nothing serious in either theme: ${screen}`, async ({ page, demo }) => {
    await page.goto(demo.link(query));
    await page.waitForLoadState("networkidle");
    await settled(page);
    await expect(page.getByRole("alert")).toHaveCount(0);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const axe = new AxeBuilder({ page }).setLegacyMode();
      // Only colours differ between the themes.
      const { violations } = await (colorScheme === "dark" ? axe.withRules("color-contrast") : axe).analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(
        serious.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`),
      ).toEqual([]);
    }
  });
}
