// One run of one test runner, as it is told to countersign.
'use strict';

// Taken by name now, as tests replace what is in these modules.
const { closeSync, constants, openSync, realpathSync, writeSync } = require('fs');
const { dirname, join, resolve } = require('path');
const { fileURLToPath } = require('url');
const { stringify } = JSON;

const VARIABLE = 'TEST_RESULTS_PIPE';
// A pipe keeps a write of this size whole, however many processes write to it.
const MAX_LINE = 4096;
const MAX_TEXT = 1000;
const FOLDER = dirname(__dirname);
const PIPE = join(FOLDER, 'results');
const WORK = join(dirname(dirname(FOLDER)), 'work');
// It may be a link, and then a file has two paths.
const ROOTS = [`${WORK}/`, `${realpathSync(WORK)}/`];
const IS_A_TRIAL = Boolean(process.env.TEST_RESULTS_TRIAL);
const PRELOAD = `--require=${join(__dirname, 'preload.cjs')}`;

// While a test has replaced the file system below `fs`, lines wait here. They keep their order, so no run can be seen
// to end with a result missing.
const unsent = [];

function say(fields) {
  let line;
  for (let room = MAX_TEXT; !line || line.length >= MAX_LINE; room >>= 1) {
    // Through a Buffer, so that half of a surrogate pair is replaced.
    const cut = (_, value) => (typeof value === 'string' ? Buffer.from(value.slice(0, room)).toString() : value);
    line = Buffer.from(`${stringify(fields, cut)}\n`);
  }
  unsent.push(line);
  try {
    const pipe = openSync(PIPE, constants.O_WRONLY);
    for (; unsent.length > 0; unsent.shift()) writeSync(pipe, unsent[0]);
    closeSync(pipe);
  } catch {
    // The next line tries again.
  }
}

/** From the root of the repository. Undefined for a file outside it. */
function relative(file) {
  if (typeof file !== 'string') return undefined;
  const path = file.startsWith('file:///') ? fileURLToPath(file) : resolve(file);
  const root = ROOTS.find((it) => path.startsWith(it));
  return root && path.slice(root.length);
}

function reach(path) {
  const file = relative(path);
  if (file) say({ event: 'reached', file });
}

/** A runner that a test starts is that test's business, so from now on no child of this process reports. */
function claim() {
  const { env } = process;
  const before = { [VARIABLE]: env[VARIABLE], NODE_OPTIONS: env.NODE_OPTIONS ?? '', PATH: env.PATH ?? '' };
  delete env[VARIABLE];
  env.NODE_OPTIONS = before.NODE_OPTIONS.replace(PRELOAD, '').trim();
  if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
  env.PATH = before.PATH.split(`${FOLDER}/bin:`).join('');
  return () => Object.assign(env, before);
}

/** The message of an error, and the innermost place in the repository that its stack names. */
function failure(error) {
  const stack = String(error?.stack ?? error ?? '');
  const message = typeof error?.message === 'string' && error.message ? error.message : stack.split(/\n\s+at /)[0];
  const frames = stack.split('\n').filter((line) => /^\s*at /.test(line) && !line.includes('/node_modules/'));
  const placeOf = (frame) => {
    const [, path, line] = frame.match(/(?:\(|at )((?:file:\/\/)?[^:()]+):(\d+):\d+\)?\s*\{?$/) ?? [];
    const file = relative(path?.replace(/^async /, ''));
    return file && `${file}:${line}`;
  };
  const place = frames.map(placeOf).find(Boolean);
  return { message, place };
}

class Session {
  constructor(runner, { claims = true } = {}) {
    this.run = `${process.pid}-${process.hrtime.bigint()}`;
    this.release = claims ? claim() : () => {};
    this.say('begin', { runner });
  }

  static mayBegin() {
    return Boolean(process.env[VARIABLE]);
  }

  say(event, fields) {
    say({ event, run: this.run, ...fields });
  }

  /** `titles` are those of the suites around a test, and then its own. */
  static identify(path, titles) {
    const file = relative(path);
    return { id: [file, titles.filter(Boolean).join(' > ')].filter(Boolean).join('::') || '(no test)', file };
  }

  start(path, titles) {
    this.say('start', Session.identify(path, titles));
  }

  result(path, titles, outcome, { milliseconds, error, flaky } = {}) {
    const seconds = Number.isFinite(milliseconds) ? milliseconds / 1000 : undefined;
    const why = outcome === 'failed' ? failure(error) : {};
    this.say('result', { ...Session.identify(path, titles), outcome, seconds, flaky: Boolean(flaky), ...why });
  }

  reach(path) {
    reach(path);
  }

  passOver(path) {
    this.say('not_started', { path: relative(path) ?? '.' });
  }

  /** One test file may load others, whose tests the runner then counts as the first one's. */
  reachLoadedFiles() {
    const isATest = (path) => !path.includes('/node_modules/') && /test|spec/i.test(relative(path) ?? '');
    Object.keys(require.cache).filter(isATest).forEach((path) => this.reach(path));
  }

  /** A snapshot that the run itself wrote was compared with nothing. */
  snapshots({ added = 0, updated = 0 } = {}) {
    if (added + updated === 0) return;
    const error = `the run wrote ${added + updated} that the commit does not hold; write them outside it, and commit them`;
    this.result(undefined, ['snapshots'], 'failed', { error });
  }

  end(ok, { idle = false } = {}) {
    this.say('end', { ok, idle });
  }
}

module.exports = { FOLDER, IS_A_TRIAL, PIPE, PRELOAD, Session, claim, reach, say };
