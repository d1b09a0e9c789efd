export const chat = {
  "Read on": "继续阅读",
  "Subagent “{}”": "子智能体“{}”",
};
