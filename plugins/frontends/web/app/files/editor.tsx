// CodeMirror. It is loaded with the first file that needs it, and each language with the first file in that.

import { defaultKeymap, history, historyField, historyKeymap, indentWithTab } from "@codemirror/commands";
import {
  bracketMatching,
  HighlightStyle,
  indentUnit,
  LanguageDescription,
  syntaxHighlighting,
} from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { gotoLine, openSearchPanel, search, searchKeymap } from "@codemirror/search";
import {
  type ChangeSpec,
  Compartment,
  EditorState,
  type Extension,
  type StateEffect,
  Transaction,
} from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { RefObject, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

import { language } from "../state/preferences.ts";
import { baseName } from "../ui/text.ts";
import { editorPhrases } from "../zh/editor.ts";

/** The page's own colours, which follow its theme. They are those of code in the chat. */
const COLOURS = HighlightStyle.define([
  { tag: [tags.comment, tags.meta, tags.quote], color: "var(--muted)" },
  { tag: [tags.keyword, tags.tagName], color: "var(--violet)" },
  { tag: [tags.string, tags.regexp, tags.inserted], color: "var(--good)" },
  {
    tag: [tags.number, tags.bool, tags.null, tags.atom, tags.typeName, tags.className],
    color: "var(--warn)",
  },
  {
    tag: [
      tags.function(tags.variableName),
      tags.function(tags.propertyName),
      tags.definition(tags.propertyName),
      tags.attributeName,
      tags.link,
    ],
    color: "var(--accent)",
  },
  { tag: tags.heading, color: "var(--accent)", fontWeight: "600" },
  { tag: tags.strong, fontWeight: "600" },
  { tag: tags.emphasis, fontStyle: "italic" },
  { tag: [tags.deleted, tags.invalid], color: "var(--bad)" },
]);

/** The caret, the undo history and the scroll position of the files that were left last, by `id`. */
const left = new Map<string, { state: unknown; scrollTo: StateEffect<unknown> }>();
const LEFT_FILES = 20;
const FIELDS = { history: historyField };

export interface EditorCommands {
  find: () => void;
  goToLine: () => void;
  focus: () => void;
}

interface EditorProps {
  /** Tells the file from those of other sessions. */
  id: string;
  /** The file's path, which gives the language. */
  name: string;
  text: string;
  /** The line to show. */
  line: number | undefined;
  /** The number of the text's first line in the file. */
  firstLine: number;
  /** Without it, the text cannot be edited. */
  onChange: ((text: string) => void) | undefined;
  commands: RefObject<EditorCommands | null>;
}

export function Editor({ id, name, text, line, firstLine, onChange, commands }: EditorProps): VNode {
  const [parent, view] = [useRef<HTMLDivElement>(null), useRef<EditorView>(null)];
  const latest = useRef(onChange);
  latest.current = onChange;
  const [syntax, settings] = useRef([new Compartment(), new Compartment()] as const).current;

  useLayoutEffect(() => {
    const known = LanguageDescription.matchFilename(languages, baseName(name));
    const extensions: Extension = [
      // A lone CR is part of its line, so a save keeps it.
      EditorState.lineSeparator.of("\n"),
      EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\r\n", "\n")),
      EditorView.contentAttributes.of({ "aria-label": name, tabindex: "0" }),
      // Prose is wrapped, and code keeps its shape.
      !known || known.name === "Markdown" ? EditorView.lineWrapping : [],
      indentUnit.of(/^(\t| {2,4})(?=[^\s*])/m.exec(text)?.[1] ?? "  "),
      [history(), search({ top: true }), bracketMatching(), syntaxHighlighting(COLOURS)],
      [highlightSpecialChars(), highlightActiveLine(), highlightActiveLineGutter()],
      [syntax.of([]), settings.of([])],
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        const isOfDisk = transactions.every((it) => it.annotation(Transaction.remote));
        if (docChanged && !isOfDisk) latest.current?.(state.doc.toString());
      }),
    ];
    const last = onChange && left.get(id);
    const state = last
      ? EditorState.fromJSON(last.state, { extensions }, FIELDS)
      : EditorState.create({ doc: text, extensions });
    const editor = new EditorView({ parent: parent.current!, state, scrollTo: last?.scrollTo });
    view.current = editor;
    commands.current = {
      find: () => openSearchPanel(editor),
      goToLine: () => gotoLine(editor),
      focus: () => editor.focus(),
    };
    // Without its language, the text is shown plain.
    known?.load().then(
      (loaded) => view.current === editor && editor.dispatch({ effects: syntax.reconfigure(loaded) }),
      () => undefined,
    );
    return () => {
      left.delete(id);
      if (latest.current)
        left.set(id, { state: editor.state.toJSON(FIELDS), scrollTo: editor.scrollSnapshot() });
      if (left.size > LEFT_FILES) left.delete(left.keys().next().value!);
      view.current = null;
      editor.destroy();
    };
  }, [name]);

  useLayoutEffect(() => {
    const effects = settings.reconfigure([
      lineNumbers({ formatNumber: (number) => String(number + firstLine - 1) }),
      onChange ? keymap.of([indentWithTab]) : EditorState.readOnly.of(true),
      language.value === "zh" ? EditorState.phrases.of(editorPhrases) : [],
    ]);
    view.current!.dispatch({ effects });
  }, [name, firstLine, !onChange, language.value]);

  useLayoutEffect(() => {
    const shown = view.current!.state.doc.toString();
    const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];
    if (shown !== text) view.current!.dispatch({ changes: difference(shown, text), annotations });
  }, [text]);

  useEffect(() => {
    if (!line) return;
    const { doc } = view.current!.state;
    const anchor = doc.line(Math.max(1, Math.min(line - firstLine + 1, doc.lines))).from;
    view.current!.dispatch({
      selection: { anchor },
      effects: EditorView.scrollIntoView(anchor, { y: "center" }),
    });
  }, [name, line, firstLine]);

  // A key that the editor has taken is not also the page's, as Alt+↓ or an Esc that would stop the turn.
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.defaultPrevented || event.key === "Escape") event.stopPropagation();
  };
  return <div ref={parent} class="editor" onKeyDown={onKeyDown} />;
}

/** Only the middle that differs is replaced, so the caret and the scroll position stay. */
function difference(old: string, text: string): ChangeSpec {
  const most = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === text[start]) start++;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  return { from: start, to: old.length - end, insert: text.slice(start, text.length - end) };
}
