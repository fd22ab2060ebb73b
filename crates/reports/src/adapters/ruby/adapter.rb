# Reports the tests of Minitest and RSpec. RUBYOPT loads it before either is there, so it waits for their classes.
module Countersign
  PIPE = ENV["TEST_RESULTS_PIPE"]
  ESCAPES = /["\\\x00-\x1f]/.freeze

  class << self
    # A runner that a test starts is not one of the check's.
    def begin_run(runner)
      return unless ENV.delete("TEST_RESULTS_PIPE")

      @run = "ruby-#{Process.pid}-#{Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)}"
      say(event: "begin", runner: runner)
    end

    def result(id, outcome, file, seconds, message)
      file &&= File.expand_path(file).sub(%r{\A/(work|checkout/[^/]+)/}, "")
      say(event: "result", id: id, outcome: outcome, file: file, seconds: seconds, message: message)
    end

    def end_run(passed)
      say(event: "end", ok: passed, idle: false)
      @run = nil
    end

    # Not with the json gem, which would be loaded before Bundler has chosen its version.
    def say(fields)
      return unless @run

      pairs = fields.merge(run: @run).compact.map { |name, value| "\"#{name}\":#{value.is_a?(String) ? quoted(value) : value}" }
      File.write(PIPE, "{#{pairs.join(",")}}\n", mode: File::WRONLY)
    end

    # Short enough that a line of three is written whole, however much of it is escaped.
    def quoted(text)
      text = text.encode("UTF-8", invalid: :replace, undef: :replace).byteslice(0, 600).scrub("")
      "\"#{text.gsub(ESCAPES) { |found| found.ord < 32 ? " " : "\\#{found}" }}\""
    end
  end

  module MinitestReporter
    def start
      Countersign.begin_run("minitest")
      super
    end

    def record(test)
      outcome = test.skipped? ? "skipped" : (test.passed? ? "passed" : "failed")
      message = outcome == "failed" ? test.failure.message : nil
      Countersign.result("#{test.klass}##{test.name}", outcome, test.source_location&.first, test.time, message)
      super
    end

    def report
      super.tap { Countersign.end_run(passed?) }
    end
  end

  module RSpecReporter
    def start(*)
      Countersign.begin_run("rspec")
      super
    end

    def example_finished(example)
      result = example.execution_result
      outcome = result.status == :pending ? "skipped" : result.status.to_s
      Countersign.result(example.full_description, outcome, example.file_path, result.run_time, result.exception&.message)
      super
    end

    def finish
      super.tap { Countersign.end_run(failed_examples.empty? && !RSpec.world.non_example_failure) }
    end
  end

  ADAPTERS = { "Minitest::CompositeReporter" => MinitestReporter, "RSpec::Core::Reporter" => RSpecReporter }.freeze
  NAME = Module.instance_method(:name)

  if PIPE
    TracePoint.new(:end) do |point|
      adapter = ADAPTERS[NAME.bind(point.self).call]
      point.self.prepend(adapter) if adapter
    end.enable
  end
end
