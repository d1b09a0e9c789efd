// Going back to before a turn, and the link to what it did to the files.

import type { api, Params } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

import { services } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { type Rewinding, textOf } from "../state/transcript.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Dialog, IconButton, Problem } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";

interface Props {
  session: Session;
  turn: number;
}

function canRewind({ log }: Session): boolean {
  return services.value.includes("rewind") && !log.turn && !log.parent;
}

/** The buttons of the message that started a turn. */
export function Rewind(props: Props & { content: api.Block[] }): VNode | null {
  return canRewind(props.session) ? <RewindButtons {...props} /> : null;
}

function RewindButtons({ session, turn, content }: Props & { content: api.Block[] }): VNode {
  const [asking, setAsking] = useState<"edit" | "rewind">();
  const choices: Choice[] = [
    { label: "Conversation and files" },
    { label: "Conversation only", only: "conversation" },
    ...(asking === "rewind" ? [{ label: "Files only", only: "files" } as const] : []),
  ];
  const onDone = (): void => {
    if (asking !== "edit") return;
    session.restore(content);
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
  };
  return (
    <>
      <IconButton icon="edit" label={t("Edit and resend")} onClick={() => setAsking("edit")} />
      <IconButton icon="rewind" label={t("Rewind")} onClick={() => setAsking("rewind")} />
      {asking && (
        <Preview
          session={session}
          title={asking === "edit" ? t("Edit and resend") : t("Rewind")}
          go={(how) => call("rewind.to", { session: session.id, turn, ...how })}
          choices={choices}
          onDone={onDone}
          onClose={() => setAsking(undefined)}
        >
          <p>{t("What should go back to how it was before this message? You can undo this.")}</p>
          <Turns turns={turnsOf(session).filter((item) => item.turn >= turn)} />
        </Preview>
      )}
    </>
  );
}

interface Turn {
  seq: number;
  turn: number;
  text: string;
}

function turnsOf({ log }: Session): Turn[] {
  return log.items.flatMap((item) =>
    item.kind === "user" && item.turn !== undefined
      ? [{ seq: item.seq, turn: item.turn, text: textOf(item.content) }]
      : [],
  );
}

/** How many of the turns that would leave the conversation are quoted. */
const QUOTED = 3;

function Turns({ turns }: { turns: Turn[] }): VNode {
  return (
    <div class="leaving">
      {turns.slice(0, QUOTED).map(({ text }) => (
        <p class="clip">{text.slice(0, 200) || t("Image")}</p>
      ))}
      {turns.length > QUOTED && <small>{t("and {} more", turns.length - QUOTED)}</small>}
    </div>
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

interface Choice {
  label: Phrase;
  only?: api.RewindPart;
}

type How = Omit<Params<"rewind.to">, "session" | "turn">;

interface PreviewProps {
  session: Session;
  title: string;
  go: (how: How) => Promise<api.Rewound>;
  choices: Choice[];
  onDone?: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** Shows what a rewind or an undo would do. The service then does just that, or refuses. */
function Preview({ session, title, go, choices, onDone, onClose, children }: PreviewProps): VNode {
  const [all, setAll] = useState(false);
  const lastItem = session.log.items.at(-1);
  const plan = async (how: How): Promise<api.Rewound & How> => {
    await session.open();
    return { ...how, ...(await go({ ...how, preview: true })) };
  };
  const whole = useLoad(() => plan({ all }), [all, lastItem]);
  // It has a preview of its own, since it also works where the files cannot be rewound.
  const offersConversation = choices.some(({ only }) => only === "conversation");
  const conversation = useLoad(
    () => (offersConversation ? plan({ only: "conversation" }) : undefined),
    [lastItem],
  );
  // The buttons move when a list or an error comes.
  const isSettled = useSettled(`${whole.value?.digest} ${whole.error} ${conversation.value?.digest}`);

  const { files = [], refs = [] } = whole.value ?? {};
  const changesFiles = files.length > 0 || refs.some(({ kept }) => !kept);
  const keepsOthers =
    whole.value?.kept?.some(({ reason }) => reason === "others") ||
    refs.some(({ kept }) => kept === "others");
  const digestOf = ({ only }: Choice): string | undefined => {
    if (only === "conversation") return conversation.value?.digest;
    return whole.value?.all === all && (changesFiles || !only) ? whole.value.digest : undefined;
  };
  const apply = async (choice: Choice): Promise<void> => {
    try {
      const done = await go({ only: choice.only, all, expect: digestOf(choice) });
      const isShort = (done.kept ?? []).some(({ reason }) => reason === "busy");
      if (isShort || (done.refs ?? []).some(({ kept }) => kept === "busy")) tell(done.summary);
    } catch (error) {
      [whole, conversation].forEach(({ reload }) => reload());
      throw error;
    }
    onClose();
    // Nothing behind the dialog takes the focus until that has closed, and the button that opened it may be gone.
    setTimeout(() => {
      document.querySelector<HTMLElement>(".scroller")?.focus();
      onDone?.();
    });
  };
  return (
    <Dialog title={title} onClose={onClose}>
      {children}
      {whole.value ? <Planned plan={whole.value} /> : <Problem text={whole.error} />}
      {!whole.value && !whole.error && <p class="muted">{t("Looking at the files…")}</p>}
      {whole.value && !changesFiles && <p class="muted">{t("No file will change.")}</p>}
      {(all || keepsOthers) && (
        <label class="check">
          <input type="checkbox" checked={all} onChange={() => setAll(!all)} />
          {t("Also take back what I and other sessions changed")}
        </label>
      )}
      <div class="choices">
        {choices.map((choice, at) => (
          <Action
            class={at === 0 ? "primary" : ""}
            disabled={!isSettled || !digestOf(choice)}
            run={() => apply(choice)}
          >
            {t(choice.label)}
          </Action>
        ))}
        <button autofocus class="quiet" onClick={onClose}>
          {t("Cancel")}
        </button>
      </div>
    </Dialog>
  );
}

/** What a rewind would do to each file and ref. */
function Planned({
  plan: { files, removed = [], kept = [], refs = [] },
}: {
  plan: api.Rewound;
}): VNode | null {
  if (files.length + kept.length + refs.length === 0) return null;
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
  return (
    <ul class="planned" tabIndex={0} aria-label={t("Files")}>
      {files.map((path) => row(path, fate(gone.has(path))))}
      {kept.map(({ path, reason }) => row(path, t(KEPT[reason])))}
      {refs.map(refRow)}
    </ul>
  );
}

const REWOUND: Record<Rewinding["what"], Phrase> = {
  conversation: "The conversation was rewound",
  files: "The files were rewound",
  both: "The conversation and the files were rewound",
  nothing: "No file had to be restored",
  undone: "The rewind was undone",
  redone: "The rewind was done again",
};

export function Rewound({ session, item }: { session: Session; item: Rewinding & { seq: number } }): VNode {
  const isLast = session.log.items.findLast(({ kind }) => kind === "rewound")?.seq === item.seq;
  return (
    <div class="note rule">
      <span role={isLast ? "status" : undefined}>{t(REWOUND[item.what])}</span>
      {isLast && item.rewind && canRewind(session) && <Undo session={session} item={item} />}
    </div>
  );
}

function Undo({ session, item }: { session: Session; item: Rewinding & { seq: number } }): VNode {
  const [asking, setAsking] = useState(false);
  const later = asking && item.hasConversation ? turnsOf(session).filter(({ seq }) => seq > item.seq) : [];
  return (
    <>
      <button onClick={() => setAsking(true)}>{t("Undo")}</button>
      {asking && (
        <Preview
          session={session}
          title={t("Undo")}
          go={(how) => call("rewind.undo", { session: session.id, rewind: item.rewind, ...how })}
          choices={[{ label: "Go back" }]}
          onClose={() => setAsking(false)}
        >
          <p>
            {item.hasConversation
              ? t("The conversation goes back to how it was before this rewind.")
              : t("The files go back to how they were before this rewind. The conversation stays.")}
          </p>
          {later.length > 0 && [<p>{t("These later turns leave it:")}</p>, <Turns turns={later} />]}
        </Preview>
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
