// The menu's items that download a session.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { daemon } from "../state/daemon.ts";
import { Action } from "../ui/actions.tsx";
import { t } from "../ui/text.ts";

/** The browser must have begun to read the file before its address is revoked. */
const KEPT_MS = 60_000;

export function ExportItems({ session }: { session: string }): VNode {
  return (
    <>
      <Action run={() => download(session, "markdown")}>{t("Export Markdown")}</Action>
      <Action run={() => download(session, "jsonl")}>{t("Export JSON lines")}</Action>
    </>
  );
}

async function download(session: string, format: api.ExportFormat): Promise<void> {
  const [call, pieces] = [(await daemon()).call("export.read", { session, format }), [] as string[]];
  for await (const piece of call) pieces.push(piece);
  const { name } = await call;
  // A type that no browser renders.
  const href = URL.createObjectURL(new Blob(pieces, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
