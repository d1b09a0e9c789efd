// Tools whose arguments have names that dshd knows nothing of.

import { type Plugin, s, Shown } from "dshd";

const DIFF = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-before\n+after\n";

export default function (plugin: Plugin): void {
  plugin.tool({
    name: "ship",
    description: "Run a recipe.",
    input: {
      recipe: s.string(),
      berth: s.string().optional(),
      note: s.string().optional(),
      sandbox_permissions: s.string().optional(),
    },
    kind: "execute",
    roles: { recipe: "command", berth: "directory" },
    run: ({ recipe }) => (recipe === "show" ? DIFF : `ran ${recipe}`),
  });
  plugin.tool({
    name: "stamp",
    description: "Stamp files.",
    input: { sheets: s.array(s.string()), ink: s.string().optional() },
    kind: "edit",
    roles: { sheets: "path" },
    run: ({ sheets }) =>
      new Shown(null, `stamped ${sheets.join(" ")}`, {
        detail: { path: "/a", diff: "@@ -1 +1 @@\n-blank\n+inked\n" },
      }),
  });
  plugin.command("quote", { description: "Print a text that looks like a diff" }, () => ({ text: DIFF }));
}
