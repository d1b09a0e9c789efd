// What a review compares: a turn, the session, or the branch against a base.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../state/daemon.ts";
import { go } from "../state/route.ts";
import { spelled } from "../ui/diff.tsx";
import { Prompt } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { t } from "../ui/text.ts";
import type { Changes } from "./state.ts";

/** From the parts of the address after `review`. */
export function spanOf([kind, name]: string[]): api.ReviewSpan {
  if (kind === "turn" && /^\d{1,9}$/.test(name ?? "")) return { kind, turn: Number(name) };
  return kind === "branch" ? { kind, ...(name && { base: name }) } : { kind: "session" };
}

/** `version` changes when there may be a new turn. */
export function SpanPicker({ changes, version }: { changes: Changes; version: unknown }): VNode {
  const { session, span } = changes;
  const [isAsking, setAsking] = useState(false);
  const show = (...parts: string[]): void => go("session", session.id, "review", ...parts);
  const { value: all = [] } = useLoad(() => call("rewind.turns", { session: session.id }), [version]);
  const shown = span.kind === "turn" ? span.turn : undefined;
  const turns = all.filter(({ turn, acted, isRewound }) => (acted && !isRewound) || turn === shown).reverse();
  const isBranch = span.kind === "branch" && span.base !== "HEAD";
  const value =
    shown !== undefined ? `turn/${shown}` : span.kind === "branch" && !isBranch ? "branch/HEAD" : span.kind;
  const list = changes.list.value;
  const base = span.kind === "branch" ? (span.base ?? list?.base) : undefined;

  const pickBase = ({ currentTarget }: Event): void => {
    const select = currentTarget as HTMLSelectElement;
    if (select.value) return show("branch", select.value);
    select.value = base!;
    setAsking(true);
  };
  const checkBase = async (base: string): Promise<void> => {
    await call("changes.list", { session: session.id, span: { kind: "branch", base } });
    show("branch", base);
  };
  return (
    <>
      <select
        aria-label={t("What to review")}
        value={value}
        onChange={(event) => show(...event.currentTarget.value.split("/"))}
      >
        <option value="session">{t("This session")}</option>
        <option value="branch/HEAD">{t("Not committed")}</option>
        <option value="branch">{t("This branch")}</option>
        {shown !== undefined && !turns.some(({ turn }) => turn === shown) && (
          <option value={value}>{t("Turn {}", shown)}</option>
        )}
        {turns.map(({ turn, input, isRewound }) => (
          <option value={`turn/${turn}`}>
            {t("Turn {}", turn)}
            {isRewound && ` (${t("Rewound")})`}: {spelled(input.slice(0, 50).replace(/\s+/g, " "))}
          </option>
        ))}
      </select>
      {isBranch && base && (
        <select aria-label={t("Compare with")} value={base} onChange={pickBase}>
          {[...new Set([base, ...(list?.branches ?? [])])].map((name) => (
            <option value={name}>{t("against {}", spelled(name))}</option>
          ))}
          <option value="">{t("A tag or a commit…")}</option>
        </select>
      )}
      {isAsking && (
        <Prompt
          name={`review:${session.id}:base`}
          title={t("Compare with")}
          onDone={checkBase}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
