// The menu of `/commands` and `@files` for the word at the caret.

import type { AriaAttributes, HTMLAttributes, RefObject, VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";

import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";
import { asked, baseName, t } from "../ui/text.ts";

/** How many of the workspace's newest files are searched, and how many matches are shown. */
const FILES = 50_000;
const SHOWN = 50;

/** As in the terminal UI, the `@` of `me@host` or `modules/@scope` starts no path. */
const WORD = /^\/[^\s/]*$|(?<![A-Za-z0-9/])@(?:"[^"\n]*|[^\s"，。、；：！？]*)$/;

/** How far before the caret a word is looked for. */
const REACH = 1024;

interface Offer {
  name: string;
  text: string;
  note?: string;
}

interface Completion {
  menu: VNode;
  /** For an element around the text area, which cannot be a combobox itself, and for the text area. */
  box: HTMLAttributes<HTMLDivElement>;
  field: AriaAttributes;
  /** Whether the menu has used the key up. */
  takes(event: KeyboardEvent): boolean;
}

export function useCompletion(session: Session, area: RefObject<HTMLTextAreaElement | null>): Completion {
  const draft = session.draft.value;
  const caret = area.current?.selectionEnd ?? 0;
  const before = caret > REACH ? ` ${draft.slice(caret - REACH, caret)}` : draft.slice(0, caret);
  const word = WORD.exec(before)?.[0] ?? "";
  const [sigil, typed] = [word.slice(0, 1), word.replace(/^."?/, "").toLowerCase()];
  // Such a path is listed one folder at a time, with the files that git ignores.
  const folder = /^@"?((?:\.\.?|~)?\/(?:.*\/)?)/.exec(word)?.[1] ?? "";
  const [at, setAt] = useState(0);
  const [dismissed, setDismissed] = useState<string>();
  useEffect(() => setAt(0), [word]);

  const source = sigil + folder;
  const { value } = useLoad(async () => ({ source, offers: await offers(session, sigil, folder) }), [source]);
  const found = useMemo(() => (value?.source === source ? best(value.offers, typed) : []), [value, word]);
  const shown = dismissed === draft ? [] : found;

  const accept = ({ text }: Offer): void => {
    const goesOn = /\/"?$/.test(text);
    area.current!.setRangeText(
      goesOn ? text.replace(/"$/, "") : `${text} `,
      caret - word.length,
      caret,
      "end",
    );
    area.current!.focus();
    session.draft.value = area.current!.value;
  };
  const takes = ({ key, shiftKey }: KeyboardEvent): boolean => {
    const chosen = shown[at];
    if (!chosen || shiftKey) return false;
    if (key === "ArrowDown" || key === "ArrowUp")
      setAt((at + (key === "ArrowUp" ? shown.length - 1 : 1)) % shown.length);
    else if (key === "Escape") setDismissed(draft);
    else if (
      key === "Tab" ||
      (key === "Enter" && chosen.text !== word && chosen.name.toLowerCase().includes(typed))
    )
      accept(chosen);
    else return false;
    return true;
  };
  const isOpen = shown.length > 0;
  const menu = (
    <>
      <span class="unseen" aria-live="polite">
        {isOpen && t("Suggestions: {}. Tab accepts.", shown.length)}
      </span>
      {isOpen && (
        <ul id="completions" class="completions" role="listbox" aria-label={t("Suggestions")}>
          {shown.map((offer, index) => (
            <li
              id={`completion-${index}`}
              ref={index === at ? reveal : null}
              role="option"
              aria-selected={index === at}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => accept(offer)}
            >
              <code>{offer.text}</code> <small class="clip">{offer.note}</small>
            </li>
          ))}
        </ul>
      )}
    </>
  );
  const controls = isOpen ? "completions" : undefined;
  return {
    menu,
    takes,
    box: {
      role: "combobox",
      "aria-label": t("Suggestions"),
      "aria-expanded": isOpen,
      "aria-controls": controls,
    },
    field: {
      "aria-autocomplete": "list",
      "aria-controls": controls,
      "aria-activedescendant": shown[at] && `completion-${at}`,
    },
  };
}

function reveal(option: HTMLElement | null): void {
  option?.scrollIntoView({ block: "nearest" });
}

async function offers(session: Session, sigil: string, folder: string): Promise<Offer[]> {
  if (!sigil) return [];
  const scope = await session.scope();
  if (sigil === "/") {
    const commands = await call("commands.list", { session: session.id });
    return commands.map(({ name, usage = "", description }) => ({
      name,
      text: `/${name}`,
      note: `${usage} ${asked(description)}`,
    }));
  }
  if (!folder) return (await scope.call("fs.glob", { pattern: "*", limit: FILES })).paths.map(fileOffer);
  const listed = await scope.call("fs.list", { path: folder });
  return listed.map(({ path, kind }) =>
    fileOffer(folder + baseName(path) + (kind === "directory" ? "/" : "")),
  );
}

/** `@path`, in quotes if it needs them. */
function fileOffer(path: string): Offer {
  const isPlain = !/[\s@"'\\，。、；：！？]/.test(path);
  return { name: path, text: isPlain ? `@${path}` : `@"${path.replace(/["\\]/g, "\\$&")}"` };
}

/** The very name comes first, then those whose last part starts so, then any that hold the text or its letters. */
function best(offers: Offer[], typed: string): Offer[] {
  const rank = ({ name, text }: Offer): number => {
    const lower = name.toLowerCase();
    return [
      lower === typed,
      lower.startsWith(typed, lower.lastIndexOf("/") + 1),
      lower.includes(typed),
      text.startsWith("@") && hasLetters(lower, typed),
    ].indexOf(true);
  };
  const ranked = Map.groupBy(offers, rank);
  return [0, 1, 2, 3].flatMap((rank) => ranked.get(rank)?.slice(0, SHOWN) ?? []).slice(0, SHOWN);
}

/** In this order, as `mctl` is in `main_controller.rs`. */
function hasLetters(name: string, letters: string): boolean {
  let from = 0;
  return [...letters].every((letter) => (from = name.indexOf(letter, from) + 1) > 0);
}
