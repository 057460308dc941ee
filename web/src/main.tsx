import "./styles/base.css";
import "./styles/pages.css";
import "./styles/panel.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { cache } from "./api/client";
import { startSession } from "./api/session";
import { App } from "./App";
import { applyTheme } from "./ui/theme";

startSession();
applyTheme();
const root = document.getElementById("root");
if (root)
  createRoot(root).render(
    <QueryClientProvider client={cache}>
      <App />
    </QueryClientProvider>,
  );
