// The clock is in UTC, and other zones can be named.
const assert = require('node:assert');

const summer = new Date('2020-07-01T12:00:00Z');
assert.strictEqual(summer.getHours(), 12);
process.env.TZ = 'Europe/Paris';
assert.strictEqual(summer.getHours(), 14);
const asked = require('node:child_process').execFileSync('date', ['-d', '@1593604800', '+%H']).toString();
assert.strictEqual(asked, require('node:fs').existsSync('/usr/share/zoneinfo/Europe/Paris') ? '14\n' : '12\n');
console.log('ok');
