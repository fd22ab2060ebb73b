// node:test. Each process that holds tests reports its own, however it was started: by `node --test`, by `run()`
// or directly. A reporter could not: naming one replaces the project's, and is refused beside some of them.
'use strict';

const { existsSync } = require('fs');
const { Readable, Stream } = require('stream');
const { Session } = require('./session.cjs');

class Reporter {
  constructor() {
    this.session = new Session('node:test');
    this.entry = process.argv[1];
    this.titles = [];
    this.running = new Map();
    this.hasTests = false;
    this.hasEnded = false;
    this.hasFailed = false;
    process.on('uncaughtExceptionMonitor', (error) => (this.error ??= error));
    process.on('exit', (code) => this.exit(process.exitCode ?? code));
  }

  hear(type, data) {
    const key = `${data.nesting} ${data.line} ${data.name}`;
    this.hasTests = true;
    if (type === 'test:dequeue') {
      this.running.set(key, data.name);
    } else if (type === 'test:start') {
      this.titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:pass' || type === 'test:fail') {
      this.running.delete(key);
      this.result(type === 'test:fail', data);
    } else if (type === 'test:plan' && data.nesting === 0) {
      this.hasEnded = true;
    }
  }

  result(failed, { name, nesting, details, skip, todo }) {
    const isPutOff = (skip !== undefined && skip !== false) || (todo !== undefined && todo !== false);
    const { error } = details;
    // A suite is no test, but may fail by itself, in a hook.
    if (details.type === 'suite' && (!failed || isPutOff || error?.failureType === 'subtestsFailed')) return;
    const outcome = isPutOff ? 'skipped' : failed ? 'failed' : 'passed';
    this.hasFailed ||= outcome === 'failed';
    const titles = [...this.titles.slice(0, nesting), name];
    this.session.result(this.entry, titles, outcome, { milliseconds: details.duration_ms, error: error?.cause ?? error });
  }

  exit(code) {
    if (Number(code) !== 0 && !this.hasFailed) {
      this.session.result(this.entry, [], 'failed', { error: this.error ?? `its process exited ${code}` });
    }
    if (process.execArgv.includes('--test-update-snapshots')) {
      this.session.result(this.entry, ['snapshots'], 'failed', { error: 'they were written, not compared' });
    }
    if (this.hasTests && !this.hasEnded) {
      this.running.forEach((name) => this.session.start(this.entry, [name]));
      return;
    }
    if (this.hasTests) this.session.reachLoadedFiles();
    this.session.end(true);
  }
}

/** A process that only starts others has a test for each file, named after it. */
function standsForAFile({ name, nesting, line, column }) {
  return nesting === 0 && (line ?? 1) === 1 && (column ?? 1) === 1 && /\.[cm]?[jt]sx?$/.test(name) && existsSync(name);
}

function adapt() {
  let reporter = process.env.NODE_TEST_CONTEXT ? new Reporter() : undefined;
  if (!reporter && process.execArgv.includes('--test')) {
    const session = new Session('node:test', { claims: false });
    process.on('exit', (code) => session.end(Number(process.exitCode ?? code) === 0));
  }
  // The stream that feeds the reporters cannot be asked for, but it emits each event as it happens.
  const emit = function emitAndWatch(type, data) {
    if (typeof type === 'string' && type.startsWith('test:') && this.constructor.name === 'TestsStream') {
      delete Readable.prototype.emit;
      if (reporter || (Session.mayBegin() && !standsForAFile(data))) {
        reporter ??= new Reporter();
        this.emit = function emitAndReport(type, data) {
          if (typeof type === 'string' && type.startsWith('test:')) reporter.hear(type, data);
          return Stream.prototype.emit.apply(this, arguments);
        };
      }
      return this.emit(...arguments);
    }
    return Stream.prototype.emit.apply(this, arguments);
  };
  Object.defineProperty(Readable.prototype, 'emit', { value: emit, configurable: true, writable: true });
}

module.exports = { adapt };
