const { LIMIT } = require("./limits.js");

console.log(LIMIT * 2);
