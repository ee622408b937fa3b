// Loaded before each program: ends it if a library connects anywhere but to loopback.
import net from "node:net";

const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...values) {
  const [first, second] = values.flat();
  const host = typeof first === "object" ? first.host : second;
  if (host !== "127.0.0.1") {
    console.error(`A library tried to connect to ${host}.`);
    process.exit(2);
  }
  return connect.apply(this, values);
};
