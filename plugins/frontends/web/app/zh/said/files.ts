// What `user-files` and `commit` say.

export const descriptions: Record<string, string> = {
  "Commit the changes, with a drafted message": "提交改动，并起草提交说明",
  "Lets the user browse and edit a session's files in a frontend": "让用户在前端浏览和编辑会话的文件",
  "The user's git commit, with a drafted message, and the command /commit":
    "用户的 git 提交、起草的提交说明，以及 /commit 命令",
};

export const errors: Record<string, string> = {
  "`{}` stands for no secret that it has now": "`{}` 不对应它现有的任何机密",
  "git made no commit": "git 没有提交",
  "the chosen files are as the last commit has them": "所选文件与最近一次提交相同",
  "look again": "请重新查看",
  "the model wrote no message": "模型没有写出提交说明",
  "Type the real value in its place": "请在该处输入真实的值",
  "{} has changed since it was shown, so no commit was made": "{} 在显示之后发生了变化，因此没有提交",
  "{} is neither UTF-8 nor UTF-16, so a save would damage it": "{} 既不是 UTF-8 也不是 UTF-16，保存会损坏它",
  "{} was not saved": "{} 未保存",
};
