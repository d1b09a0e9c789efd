// Going back to before a turn, and the link to what it did to the files.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { services } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";
import { Dialog, IconButton, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";

interface Props {
  session: Session;
  turn: number;
}

function canRewind({ log }: Session): boolean {
  return services.value.includes("rewind") && !log.turn && !log.parent;
}

/** The buttons of the message that started a turn. */
export function Rewind({ session, turn, content }: Props & { content: api.Block[] }): VNode | null {
  const [asking, setAsking] = useState<"edit" | "rewind">();
  const rewind = act(async (all: boolean, only?: api.RewindPart) => {
    setAsking(undefined);
    await session.open();
    await call("rewind.to", { session: session.id, turn, only, all });
    if (asking !== "edit") return;
    session.restore(content);
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
  });
  if (!canRewind(session)) return null;
  return (
    <>
      <IconButton icon="edit" label={t("Edit and resend")} onClick={() => setAsking("edit")} />
      <IconButton icon="rewind" label={t("Rewind")} onClick={() => setAsking("rewind")} />
      {asking && (
        <Dialog
          title={asking === "edit" ? t("Edit and resend") : t("Rewind")}
          onClose={() => setAsking(undefined)}
        >
          <p>{t("What should go back to how it was before this message? You can undo this.")}</p>
          <Preview
            session={session}
            plan={(all) => call("rewind.to", { session: session.id, turn, all, preview: true })}
            choices={(all, isShown) => (
              <>
                <button class="primary" disabled={!isShown} onClick={() => rewind(all)}>
                  {t("Conversation and files")}
                </button>
                <button onClick={() => rewind(all, "conversation")}>{t("Conversation only")}</button>
                {asking === "rewind" && (
                  <button disabled={!isShown} onClick={() => rewind(all, "files")}>
                    {t("Files only")}
                  </button>
                )}
              </>
            )}
          />
        </Dialog>
      )}
    </>
  );
}

const KEPT = {
  others: "Stays: you or others changed it",
  "not-saved": "Stays: no snapshot has it",
  busy: "Stays: it is being written",
} as const;

const KEPT_REF = { ...KEPT, busy: "Stays: it is in use elsewhere" } as const;

const REF_KINDS = {
  repository: "Git repository",
  head: "Current branch",
  branch: "Branch",
  tag: "Tag",
  stash: "Stash",
  index: "Staged changes",
  config: "Git config",
  operation: "Unfinished merge or rebase",
  other: "Git ref",
} as const;

interface PreviewProps {
  session: Session;
  plan: (all: boolean) => PromiseLike<api.Rewound>;
  /** The buttons. `isShown` says that the list is the one for this value of `all`. */
  choices: (all: boolean, isShown: boolean) => VNode;
}

/** What a rewind would do to each file and ref. */
function Preview({ session, plan, choices }: PreviewProps): VNode {
  const [all, setAll] = useState(false);
  const { value, error } = useLoad(
    () => session.open().then(async () => ({ all, ...(await plan(all)) })),
    [all],
  );
  const { files = [], removed = [], kept = [], refs = [] } = value ?? {};
  const gone = new Set(removed);
  const row = (path: string, what: string): VNode => (
    <li>
      <code>{path}</code> <span class="muted">{what}</span>
    </li>
  );
  const fate = (isRemoved?: boolean): string => (isRemoved ? t("Will be removed") : t("Will be restored"));
  const refRow = (ref: api.RewoundRef): VNode =>
    row(
      [ref.repository && `${ref.repository}:`, t(REF_KINDS[ref.kind]), ref.name, ref.to && `→ ${ref.to}`]
        .filter(Boolean)
        .join(" "),
      ref.kept ? t(KEPT_REF[ref.kept]) : fate(ref.removed),
    );
  const reasons = [...kept.map(({ reason }) => reason), ...refs.map((ref) => ref.kept)];
  return (
    <>
      {!value && <Problem text={error} />}
      {value && files.length === 0 && <p class="muted">{t("No file will change.")}</p>}
      <ul class="planned">
        {files.map((path) => row(path, fate(gone.has(path))))}
        {kept.map(({ path, reason }) => row(path, t(KEPT[reason])))}
        {refs.map(refRow)}
      </ul>
      {(all || reasons.includes("others")) && (
        <label class="check">
          <input type="checkbox" checked={all} onChange={() => setAll(!all)} />
          {t("Also take back what I and other sessions changed")}
        </label>
      )}
      <div class="choices">{choices(all, value?.all === all)}</div>
    </>
  );
}

const REWOUND = {
  conversation: "Rewound",
  files: "The files were rewound",
  rewind: "The rewind was undone",
} as const;

export function Rewound({
  session,
  seq,
  what,
}: {
  session: Session;
  seq: number;
  what: keyof typeof REWOUND;
}): VNode {
  const [asking, setAsking] = useState(false);
  const undo = act(async (all: boolean) => {
    setAsking(false);
    await session.open();
    await call("rewind.undo", { session: session.id, all });
  });
  const isLast = session.log.items.findLast(({ kind }) => kind === "rewound")?.seq === seq;
  return (
    <>
      <p class="note rule">
        {t(REWOUND[what])}
        {isLast && canRewind(session) && <button onClick={() => setAsking(true)}>{t("Undo")}</button>}
      </p>
      {asking && (
        <Dialog title={t("Undo")} onClose={() => setAsking(false)}>
          <p>{t("All goes back to how it was before this rewind, also what later turns did.")}</p>
          <Preview
            session={session}
            plan={(all) => call("rewind.undo", { session: session.id, all, preview: true })}
            choices={(all, isShown) => (
              <button class="primary" disabled={!isShown} onClick={() => undo(all)}>
                {t("Go back")}
              </button>
            )}
          />
        </Dialog>
      )}
    </>
  );
}

export function Changes({ session, turn }: Props): VNode | null {
  if (!services.value.includes("changes") || session.log.parent) return null;
  return (
    <a class="button quiet" href={href("session", session.id, "review", "turn", String(turn))}>
      {t("Changes")}
    </a>
  );
}
