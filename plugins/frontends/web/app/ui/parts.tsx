// Small parts that every view uses.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { explained, t } from "./text.ts";

const ICONS = {
  chart: "M3 13V8m5 5V3m5 10V6",
  check: "m3 8.5 3.2 3.2L13 5",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8m0-8-8 8",
  columns: "M2 3h12v10H2zM8 3v10",
  comment: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  down: "M8 3v10M4 9l4 4 4-4",
  download: "M8 2v8M5 7l3 3 3-3M3 13.5h10",
  edit: "m10.5 2.5 3 3-8 8h-3v-3z",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  folder: "M2 3.5h4L7.5 5H14v7.5H2z",
  image: "M2 3h12v10H2zm0 8 4-4 4 4 2-2 2 2",
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.5 4h.6M2.5 8h.6M2.5 12h.6",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  more: "M3 8h.6M7.7 8h.6M12.4 8h.6",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  panel: "M2 3h12v10H2zM10 3v10",
  plus: "M8 3v10M3 8h10",
  refresh: "M13 8a5 5 0 1 1-1.6-3.7M13 2v3h-3",
  rewind: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  search: "M11 7a4 4 0 1 1-8 0 4 4 0 0 1 8 0m-1 3 3.5 3.5",
  send: "M8 13V3M4 7l4-4 4 4",
  settings: "M2 5h6m3 0h3M2 11h3m3 0h6M11 3v4M5 9v4",
  stop: "M4.5 4.5h7v7h-7z",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  warning: "M8 2.2 14.3 13.5H1.7zM8 6.5v3m0 2v.1",
};

export type IconName = keyof typeof ICONS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" data-icon={name} viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick: () => void;
  class?: string;
  disabled?: boolean;
}

export function IconButton({ icon, label, class: kind = "", ...rest }: IconButtonProps): VNode {
  return (
    <button type="button" class={`quiet square ${kind}`} title={label} aria-label={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

export function Copy({ text }: { text: string }): VNode {
  const [done, setDone] = useState(false);
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setDone(true);
    setTimeout(() => setDone(false), 1200);
  };
  return <IconButton icon={done ? "check" : "copy"} label={t("Copy")} onClick={() => void copy()} />;
}

interface FoldProps {
  summary: ComponentChildren;
  /** Drawn only while it is open. */
  children: () => ComponentChildren;
  /** Holds until the user chooses. */
  open?: boolean;
  class?: string;
  /** A control that follows the summary, which as a button can hold none. */
  beside?: ComponentChildren;
}

export function Fold({ summary, children, open = false, class: kind = "", beside }: FoldProps): VNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <div class={`fold ${kind}`}>
      <button type="button" class="summary" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        <Icon name="chevron" />
        {summary}
      </button>
      {beside}
      {isOpen && <div class="body">{children()}</div>}
    </div>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
  wide?: boolean;
}

export function Dialog({ title, onClose, children, wide }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current!, document.activeElement as HTMLElement | null];
    element.showModal();
    // A dialog that is removed while open does not give the focus back by itself.
    return () => queueMicrotask(() => document.activeElement === document.body && opener?.focus());
  }, []);
  return (
    <dialog ref={dialog} class={wide ? "wide" : ""} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <IconButton icon="close" label={t("Close")} class="corner" onClick={onClose} />
    </dialog>
  );
}

export function submit(action: () => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    action();
  };
}

/** A message of dshd's, with what it has in backticks as code. */
export function ticked(text: string): ComponentChildren {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code>{part}</code> : part));
}

/** On the Chinese page, `code` chooses the heading of an error that has no translation. */
export function Problem({
  text,
  code,
}: {
  text: string | null | undefined;
  code?: number | undefined;
}): VNode | null {
  return text ? (
    <p class="problem" role="alert">
      {ticked(explained(text, code))}
    </p>
  ) : null;
}
