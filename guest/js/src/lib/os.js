// `os`. It describes the sandbox, never the host.

const process = load("process");

const os = {
  EOL: "\n",
  devNull: "/dev/null",
  arch: () => process.arch,
  availableParallelism: () => 1,
  endianness: () => "LE",
  homedir: () => process.env.HOME ?? "/workspace",
  hostname: () => "sandbox",
  platform: () => process.platform,
  tmpdir: () => process.env.TMPDIR ?? "/tmp",
  type: () => "Linux",
};
const hidden = [
  "cpus",
  "freemem",
  "loadavg",
  "networkInterfaces",
  "release",
  "totalmem",
  "uptime",
  "userInfo",
  "version",
];

return load("errors").refuse(os, "os", hidden, "the host is hidden from scripts");
