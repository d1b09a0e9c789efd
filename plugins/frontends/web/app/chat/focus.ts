/** Its keyboard covers half the page, and has no Shift+Enter. */
export const TOUCH = matchMedia("(pointer: coarse)");

/** Called while a key or a paste is handled, it also sends that text there. */
export function focusComposer(): void {
  document.querySelector<HTMLElement>(".composer textarea")?.focus();
}
