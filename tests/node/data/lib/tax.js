const { rate } = require("./rates.json");
exports.withTax = (n) => n * (1 + rate);
exports.isMain = require.main === module;
