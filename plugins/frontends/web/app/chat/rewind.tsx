// Going back to before a turn, and what a turn did to the files.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { services } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { Diff, DiffSize } from "../ui/code.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Dialog, Fold, IconButton, Problem } from "../ui/parts.tsx";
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

interface PreviewProps {
  session: Session;
  plan: (all: boolean) => PromiseLike<api.Rewound>;
  /** The buttons. `isShown` says that the list is the one for this value of `all`. */
  choices: (all: boolean, isShown: boolean) => VNode;
}

/** What a rewind would do to each file. */
function Preview({ session, plan, choices }: PreviewProps): VNode {
  const [all, setAll] = useState(false);
  const { value, error } = useLoad(
    () => session.open().then(async () => ({ all, ...(await plan(all)) })),
    [all],
  );
  const { files = [], removed = [], kept = [] } = value ?? {};
  const gone = new Set(removed);
  const row = (path: string, what: string): VNode => (
    <li>
      <code>{path}</code> <span class="muted">{what}</span>
    </li>
  );
  return (
    <>
      {!value && <Problem text={error} />}
      {value && files.length === 0 && <p class="muted">{t("No file will change.")}</p>}
      <ul class="planned">
        {files.map((path) => row(path, gone.has(path) ? t("Will be removed") : t("Will be restored")))}
        {kept.map(({ path, reason }) => row(path, t(KEPT[reason])))}
      </ul>
      {(all || kept.some(({ reason }) => reason === "others")) && (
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

export function Changes(props: Props): VNode | null {
  const [shown, setShown] = useState(false);
  if (!services.value.includes("rewind") || props.session.log.parent) return null;
  return (
    <>
      <button class="quiet" onClick={() => setShown(true)}>
        {t("Changes")}
      </button>
      {shown && (
        <Dialog wide title={t("The changes of turn {}", props.turn)} onClose={() => setShown(false)}>
          <TurnDiff {...props} />
        </Dialog>
      )}
    </>
  );
}

function TurnDiff({ session, turn }: Props): VNode {
  const { value, error } = useLoad(
    () => session.open().then(() => call("rewind.diff", { session: session.id, turn })),
    [turn],
  );
  if (!value) return <Problem text={error} />;
  const files = value.text.split(/^(?=diff --git )/m).filter(Boolean);
  const heading = (file: string): VNode[] => [
    <code class="clip">{/^diff --git .* "?b\/(.*?)"?$/m.exec(file)?.[1]}</code>,
    <DiffSize text={file} />,
  ];
  return (
    <>
      {files.length === 0 && <p class="muted">{t("No file changed.")}</p>}
      {files.map((file, at) => (
        <Fold class="tool" open={at < 20} summary={heading(file)}>
          {() => <Diff text={file} />}
        </Fold>
      ))}
      {value.cut && <p class="note">{t("The diff is cut here.")}</p>}
    </>
  );
}
