// Preloaded into a server that would listen on every interface. It takes a free loopback port instead, and prints it.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (...args) {
  this.once("listening", () => console.log(`http://127.0.0.1:${this.address().port}`));
  return listen.call(this, 0, "127.0.0.1", args.find((arg) => typeof arg === "function"));
};
