"""Streams for the benchmarks: a provider that holds them open, and the clients that wait on them."""
import asyncio
import json
import ssl
import subprocess

from rig import CHAT, cpu_seconds, resident_mb

EVENT = b"data: %s\n\n" % json.dumps({
    "id": "chatcmpl-0123456789abcdefghijklmnopqrstuv", "object": "chat.completion.chunk", "created": 1798218230,
    "model": "m", "choices": [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}]}).encode()
END = b'data: {"choices":[],"usage":{"prompt_tokens":250,"completion_tokens":50}}\n\ndata: [DONE]\n\n'
BODY = json.dumps({"model": "m", "stream": True, "messages": [{"role": "user", "content": "word " * 200}]}).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def make_certificate(folder):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{folder}/key.pem",
                    "-out", f"{folder}/cert.pem"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{folder}/cert.pem", f"{folder}/key.pem")
    return context


class Streams:
    def __init__(self):
        self.held, self.clients = [], []

    async def hold(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))
        self.held.append(writer)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
                     + chunk(EVENT))

    async def open_one(self, port, number):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer token-%d\r\n"
                     b"Content-Length: %d\r\n\r\n%s" % (CHAT.encode(), number % 1000 + 1, len(BODY), BODY))
        await reader.readuntil(EVENT)
        self.clients.append((reader, writer))

    async def open(self, port, count):
        for first in range(0, count, 50):
            await asyncio.gather(*(self.open_one(port, n) for n in range(first, min(first + 50, count))))

    async def send(self, data, expected):
        for writer in self.held:
            writer.write(data)
        for reader, _ in self.clients:
            await reader.readuntil(expected)

    async def close(self):
        await self.send(chunk(END) + chunk(b""), b"[DONE]")
        for writer in self.held + [writer for _, writer in self.clients]:
            writer.close()


async def measure(rig, count, secure, events):
    streams, folder = Streams(), rig.folder()
    server = await asyncio.start_server(streams.hold, "127.0.0.1", 0, backlog=4096,
                                        ssl=make_certificate(folder) if secure else None)
    scheme, port = "https" if secure else "http", server.sockets[0].getsockname()[1]
    gate = rig.installation(provider=f"{scheme}://127.0.0.1:{port}")
    gate.sql(f"UPDATE upstreams SET ca_file = '{folder}/cert.pem'; UPDATE tiers SET spam_repeats = NULL")
    gate.start()
    figures, before = {"idle_mb": resident_mb(gate.pid)}, cpu_seconds(gate.pids)
    await streams.open(gate.port, count)
    figures.update(open_mb=resident_mb(gate.pid), open_us=(cpu_seconds(gate.pids) - before) * 1e6 / count)
    before = cpu_seconds(gate.pids)
    for _ in range(events):
        await streams.send(chunk(EVENT), EVENT)
    figures["event_us"] = (cpu_seconds(gate.pids) - before) * 1e6 / count / events
    await streams.close()
    server.close()
    for _ in range(40):
        await asyncio.sleep(0.5)
        figures["after_mb"] = resident_mb(gate.pid)
        if figures["after_mb"] < figures["idle_mb"] + 10:
            break
    return figures


def run(rig, count, secure=False, events=10):
    """Tollgate's resident MB idle, with `count` streams open, and after them; CPU to open one and to relay an event."""
    return asyncio.run(asyncio.wait_for(measure(rig, count, secure, events), 300))
