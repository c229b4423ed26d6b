// Node loads this before a `program` check's command, so that a reply cannot pass by exiting.
const reply = process.env.SEATRIAL_REPLY;
const exit = process.exit;

process.exit = (code) => {
  if (process.argv[1] !== reply && new Error().stack.includes(reply)) {
    console.error("the reply's code exits before the tests finish");
    code = 70;
  }
  exit.call(process, code);
};
