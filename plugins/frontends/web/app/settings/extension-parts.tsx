// What the pages of MCP servers, presets and skills share.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { agreed } from "../ui/actions.tsx";
import { ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";

interface HeadingProps {
  title: string;
  about: string;
  children: ComponentChildren;
}

export function Heading({ title, about, children }: HeadingProps): VNode {
  return (
    <div class="extensions-heading">
      <div>
        <h2 tabIndex={-1}>{title}</h2>
        <p class="muted plain">{about}</p>
      </div>
      {children}
    </div>
  );
}

/** The focus needs a new place when the card that had it is removed. */
export function focusHeading(): void {
  document.querySelector<HTMLElement>(".extensions-heading h2")?.focus();
}

/** Something that works, but not as the user may think. */
export function Note({ text }: { text: string }): VNode {
  return <p class="extension-note">{ticked(text)}</p>;
}

export function Tools({ tools }: { tools: { name: string; description: string }[] }): VNode {
  return (
    <ul class="extension-tools">
      {tools.map(({ name, description }) => (
        <li key={name}>
          <code>{name}</code>
          <span class="muted clip" title={description}>
            {description}
          </span>
        </li>
      ))}
    </ul>
  );
}

/** Counts the times that the user has come back to this window, as from an editor. */
export function useReturns(): number {
  const [returns, setReturns] = useState(0);
  useEffect(() => {
    const onFocus = (): void => setReturns((returns) => returns + 1);
    addEventListener("focus", onFocus);
    return () => removeEventListener("focus", onFocus);
  }, []);
  return returns;
}

export function mayDiscard(): Promise<boolean> {
  const [title, body] = [t("Discard your changes?"), t("What you have typed here is lost.")];
  return agreed({ title, body, label: t("Discard"), isDangerous: true });
}
