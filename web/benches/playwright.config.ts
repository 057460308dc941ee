import { defineConfig } from "@playwright/test";

import shared from "../playwright.config";

export default defineConfig({ ...shared, testDir: ".", fullyParallel: false, workers: 1, timeout: 900_000 });
