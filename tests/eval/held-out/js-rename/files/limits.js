exports.LIMIT = 25;
