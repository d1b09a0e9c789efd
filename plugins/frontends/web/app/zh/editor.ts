// CodeMirror's own words. They are loaded with it.

export const editorPhrases = {
  all: "全部",
  "by word": "全词匹配",
  close: "关闭",
  "Control character": "控制字符",
  "current match": "当前匹配",
  Find: "查找",
  go: "跳转",
  "Go to line": "跳转到行",
  "match case": "区分大小写",
  next: "下一个",
  "on line": "所在行",
  previous: "上一个",
  regexp: "正则表达式",
  Replace: "替换",
  replace: "替换",
  "replace all": "全部替换",
  "replaced $ matches": "已替换 $ 处",
  "replaced match on line $": "已替换第 $ 行的匹配",
  "Selection deleted": "已删除所选内容",
};
