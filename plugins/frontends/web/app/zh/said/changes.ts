// What the plugin `changes` says.

export const descriptions: Record<string, string> = {
  "Shows what changed for a review, and reverts a file or a hunk":
    "显示改动以供审阅，并可还原文件或其中一处改动",
  "A larger file is listed, and its lines are not shown.": "更大的文件只列出，不显示其内容。",
  "Take back what this session changed in a file": "还原本会话对某个文件的改动",
};

export const errors: Record<string, string> = {
  "{} has changed since this diff was made": "{} 在生成这份差异之后又有改动",
  "{} has changed since that revert": "{} 在那次还原之后又有改动",
  "undo later reverts first": "请先撤销之后的还原",
  "stop it or wait, then try again": "请停止它或等待结束，然后重试",
  "change it by hand": "请手动修改",
  "{} has more than {} bytes": "{} 超过了 {} 字节",
  "{} is a folder or a special file now": "{} 现在是文件夹或特殊文件",
  "is stored through a git filter, such as Git LFS": "是通过 git 过滤器（如 Git LFS）存储的",
  "the folder {} is a link now": "文件夹 {} 现在是链接",
  "revert or remove that first": "请先还原或删除它",
  "the revert of {} was cut short": "{} 的还原被中断",
  "undo it, then try again": "请先撤销，然后重试",
  "the session has no such revert": "本会话没有这次还原",
  "there is no revert to undo": "没有可撤销的还原",
};
