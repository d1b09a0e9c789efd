// Every phrase of the page, and its Chinese.

import { chat } from "./chat.ts";
import { common } from "./common.ts";
import { compose } from "./compose.ts";
import { extensions } from "./extensions.ts";
import { files } from "./files.ts";
import { providers } from "./providers.ts";
import { review } from "./review.ts";
import { sessions } from "./sessions.ts";
import { terminal } from "./terminal.ts";
import { usage } from "./usage.ts";

export const zh = {
  ...chat,
  ...common,
  ...compose,
  ...extensions,
  ...files,
  ...providers,
  ...review,
  ...sessions,
  ...terminal,
  ...usage,
};
