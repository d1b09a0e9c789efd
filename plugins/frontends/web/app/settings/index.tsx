// The settings' pages.

import type { VNode } from "preact";

import { SidebarToggle } from "../sidebar.tsx";
import { language, theme } from "../state/preferences.ts";
import { href, route } from "../state/route.ts";
import { Fold } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { Presets, Skills } from "./documents.tsx";
import { ConfigForm } from "./form.tsx";
import { McpServers } from "./mcp.tsx";
import { Plugins } from "./plugins.tsx";
import { AddProvider, Models } from "./providers.tsx";

const PAGES: Record<string, [Phrase, () => VNode]> = {
  plugins: ["Plugins", Plugins],
  providers: ["Providers", Providers],
  presets: ["Presets", Presets],
  mcp: ["MCP servers", McpServers],
  skills: ["Skills", Skills],
  appearance: ["Appearance", Appearance],
};

export function Settings(): VNode {
  const name = route.value[1] ?? "";
  const [title, Page] = PAGES[Object.hasOwn(PAGES, name) ? name : "plugins"]!;
  return (
    <>
      <header class="bar settings-bar">
        <SidebarToggle />
        <h1 class="unseen">{t(title)}</h1>
        <nav class="tabs" aria-label={t("Settings")}>
          {Object.entries(PAGES).map(([name, [title, page]]) => (
            <a href={href("settings", name)} aria-current={page === Page && "page"}>
              {t(title)}
            </a>
          ))}
        </nav>
      </header>
      {Page === Plugins ? (
        <Plugins />
      ) : (
        <div class="page">
          <div class="column">
            <Page />
          </div>
        </div>
      )}
    </>
  );
}

function Providers(): VNode {
  return (
    <>
      <Models />
      <AddProvider />
      <Fold summary={t("All settings")}>{() => <ConfigForm id="llm" />}</Fold>
    </>
  );
}

function Appearance(): VNode {
  return (
    <>
      <label class="field">
        {t("Theme")}
        <select
          value={theme.value}
          onChange={(event) => (theme.value = event.currentTarget.value as typeof theme.value)}
        >
          <option value="system">{t("As the system")}</option>
          <option value="light">{t("Light")}</option>
          <option value="dark">{t("Dark")}</option>
        </select>
      </label>
      <label class="field">
        {t("Language")}
        <select
          value={language.value}
          onChange={(event) => (language.value = event.currentTarget.value as typeof language.value)}
        >
          <option value="en">English</option>
          <option value="zh">中文</option>
        </select>
      </label>
    </>
  );
}
