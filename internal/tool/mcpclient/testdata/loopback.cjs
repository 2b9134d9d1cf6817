// Loaded before a Node server under test. Those servers listen on every interface and have a tool that fetches, so
// this holds them to a free loopback port, prints it, and lets them connect nowhere.
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => {
    const { address, port } = this.address();
    console.log(`http://${address}:${port}`);
  });
};
net.Socket.prototype.connect = () => {
  throw new Error("a server under test may not connect");
};
