const most = 50;
module.exports = (output, context) => output.length < most;
