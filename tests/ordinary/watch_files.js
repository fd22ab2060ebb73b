// A change to a file is reported, and the machine can be asked about itself.
const assert = require('node:assert');
const fs = require('node:fs');
const os = require('node:os');

assert.strictEqual(os.userInfo().homedir, os.homedir());
assert.ok(os.networkInterfaces().lo && os.uptime() > 0 && process.memoryUsage().rss > 0);
const watcher = fs.watch('.', (_, name) => {
  assert.strictEqual(name, 'changed');
  watcher.close();
  console.log('ok');
});
fs.mkdirSync('changed');
