// Where a draft goes: to the model, to the shell, or to the `commands` service, which knows the names.

/** A line that starts with a space, or with a path such as `/etc/hosts`, is a message. */
const SLASH = /^\/[^\s/]+(\s|$)/;

/** So is one that starts with an image in Markdown. */
export const SHELL = /^!(?!\[(?![ []))(!?)/;

export function isShell(draft: string): boolean {
  return SHELL.test(draft);
}

export function isCommand(draft: string): boolean {
  return isShell(draft) || SLASH.test(draft);
}

/** The text of a message as a draft, so that sending it again cannot run it. */
export function asMessage(text: string): string {
  return isCommand(text) ? ` ${text}` : text;
}

/** Joined to a command, a message would be run, or the command would be sent to the model. */
export function canShareDraft(texts: string[]): boolean {
  return texts.length < 2 || !texts.some(isCommand);
}
