//! The conda-forge package that gives a project the toolchain that it asks for.

use countersign_format::error::Result;
use countersign_runner::mounts::family::Family;

use super::{Unmet, managers::satisfies, ranges, wishes};
use crate::ecosystems::{Project, conda, test_jobs};

struct Channel {
    family: &'static str,
    package: &'static str,
    /// The series to choose from where a range leaves the choice, first those that most packages are built for.
    /// With none, a range is a lower bound, and the newest version serves.
    series: &'static [&'static str],
}

/// The first minor version with modules by default.
const OLDEST_GO: u64 = 16;
const KEPT_UP_GOS: u64 = 2;

/// What `lts/*` has meant of late.
const LONG_TERM_NODES: [&str; 3] = ["22", "24", "26"];

const CHANNELS: [Channel; 5] = [
    Channel { family: "python", package: "python", series: &["3.12", "3.13", "3.11", "3.10", "3.14", "3.9", "3.8"] },
    Channel { family: "node", package: "nodejs", series: &["22", "24", "20", "26", "18", "16"] },
    Channel { family: "java", package: "openjdk", series: &["17", "21", "25"] },
    Channel { family: "go", package: "go-nocgo", series: &[] },
    Channel { family: "rust", package: "rust", series: &[] },
];

/// None if what it asks for is no version that conda-forge could have, such as `pypy3.10` or `nightly`.
pub fn package(family: &Family, project: &Project) -> Result<Option<String>> {
    let Some(channel) = CHANNELS.iter().find(|channel| channel.family == family.name) else { return Ok(None) };
    let name = channel.package;
    let Some(wish) = wishes::of(family, project)?.filter(|wish| wish.version != "stable") else {
        let version = channel.choose(&wishes::range_of(family, project).map_or("*".to_owned(), |range| range.version));
        return Ok(version.map(|version| format!("{name}{version}")));
    };
    let (version, exact) = (&wish.version, format!("{name}={}", wish.version));
    let length = channel.series.first().map_or(2, |usual| usual.split('.').count());
    let series = version.split('.').take(length).collect::<Vec<_>>().join(".");
    // conda-forge skips many releases. A later one of the same series only mends it, unless countersign.toml insists.
    let may_be_later = series != *version && !wish.file.ends_with("countersign.toml");
    let package =
        if may_be_later { conda::or_else(&exact, &format!("{name}>={version},<{series}.999")) } else { exact };
    Ok(is_a_version(version).then_some(package))
}

/// For a project that names no version: of those that its CI tests with, the nearest to the host's, unless that is one.
/// Where the host has none that will do, the usual series stands for it.
pub fn as_in_ci(family: &Family, project: &Project, of_the_host: Option<&str>) -> Result<Option<String>> {
    let Some(channel) = CHANNELS.iter().find(|it| it.family == family.name) else { return Ok(None) };
    if channel.series.is_empty() && family.name != "go" {
        return Ok(None);
    }
    let mut jobs = if wishes::of(family, project)?.is_none() { test_jobs::of(project) } else { Vec::new() };
    if jobs.iter().any(|job| !job.is_special) {
        jobs.retain(|job| !job.is_special);
    }
    let named = jobs.iter().flat_map(|job| job.versions_of(family.name));
    let named = named.flat_map(|version| if version == "lts/*" { LONG_TERM_NODES.to_vec() } else { vec![version] });
    let named: Vec<&str> = named.map(|version| channel.nearest_series(version.trim_end_matches(".x"))).collect();
    if family.name == "go" {
        return Ok(of_the_host.and_then(|hosts| outgrown_go(&named, hosts)));
    }
    let is_tested = |series: &str| named.iter().any(|version| satisfies(version, series));
    let range = wishes::range_of(family, project).map_or("*".to_owned(), |range| range.version);
    let is_allowed = |series: &&&str| ranges::allows(&range, &format!("{series}.999")) != Some(false);
    let last_number = |series: &str| ranges::numbers(series).last().copied().unwrap_or(0);
    let length = channel.series.first().map_or(0, |usual| usual.split('.').count());
    let hosts = of_the_host.unwrap_or(channel.series[0]).split('.').take(length).collect::<Vec<_>>().join(".");
    // Such as `3.x`, which the host's may well be.
    let is_open = named.iter().any(|version| !is_a_version(version) || version.split('.').count() < length);
    let choices = channel.series.iter().filter(|series| is_tested(series)).filter(is_allowed);
    let nearest = choices.min_by_key(|series| last_number(series).abs_diff(last_number(&hosts)));
    Ok(nearest.filter(|_| !is_open && !is_tested(&hosts)).map(|series| format!("{}={series}", channel.package)))
}

/// The newest Go that CI names, if it is far behind the host's. `go test` vets a package first, and newer ones refuse more.
fn outgrown_go(named: &[&str], hosts: &str) -> Option<String> {
    let minor = |version: &str| ranges::numbers(version).get(1).copied().filter(|_| is_a_version(version));
    let newest = named.iter().map(|version| minor(version)).collect::<Option<Vec<_>>>()?.into_iter().max()?;
    let is_outgrown = newest >= OLDEST_GO && newest.saturating_add(KEPT_UP_GOS) < minor(hosts)?;
    is_outgrown.then(|| conda::or_else(&format!("go-nocgo=1.{newest}"), "go-nocgo"))
}

/// Where the version that one file names is outside the range that the manifest gives.
pub fn contradiction(family: &Family, project: &Project) -> Result<Option<Unmet>> {
    let Some((wish, range)) = wishes::of(family, project)?.zip(wishes::range_of(family, project)) else {
        return Ok(None);
    };
    let is_outside = |version: &str| ranges::allows(&range.version, version) == Some(false);
    let newest =
        format!("{}{}", wish.version, ".999".repeat(2_usize.saturating_sub(wish.version.matches('.').count())));
    let what =
        format!("{} asks for {} {}, but {} names {}", range.file, family.name, range.version, wish.file, wish.version);
    Ok((is_a_version(&wish.version) && is_outside(&newest)).then_some(Unmet { file: range.file, what }))
}

/// Whether that conda-forge package is a toolchain, which only `[toolchains]` may ask for.
pub fn is_a_toolchain(package: &str) -> bool {
    Family::of(package).is_some() || CHANNELS.iter().any(|channel| channel.package == package)
}

impl Channel {
    /// `latest` is the newest series. One that was only current for a while, such as Node 23, led to the next.
    /// The oldest stands for all before it.
    fn nearest_series<'a>(&self, version: &'a str) -> &'a str {
        let by_age = |series: &&str| ranges::numbers(series);
        let series = || self.series.iter().copied();
        let next =
            version.split('.').next().and_then(|it| it.parse::<u64>().ok()).map(|it| it.saturating_add(1).to_string());
        let is_as_long = |series: &str| version.split('.').count() >= series.split('.').count();
        let is_outdated = is_a_version(version) && series().all(|it| is_as_long(it) && by_age(&version) < by_age(&it));
        match version {
            "latest" | "current" | "node" | "stable" => series().max_by_key(by_age),
            _ if is_outdated => series().min_by_key(by_age),
            _ => series().find(|series| self.family == "node" && Some(*series) == next.as_deref()),
        }
        .unwrap_or(version)
    }

    /// As conda writes it after a package's name.
    fn choose(&self, range: &str) -> Option<String> {
        let words = range.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_end_matches('.'));
        let bounds: Vec<&str> = words.filter(|word| is_a_version(word)).collect();
        let Some(usual) = self.series.first() else {
            return Some(bounds.first().map(|least| format!(">={least}")).unwrap_or_default());
        };
        let length = usual.split('.').count();
        let series_of = |bound: &&str| bound.split('.').take(length).collect::<Vec<_>>().join(".");
        let mut choices = self.series.iter().map(|&series| series.to_owned()).chain(bounds.iter().map(series_of));
        let Some(series) = choices.find(|series| ranges::allows(range, &format!("{series}.999.999")) != Some(false))
        else {
            let exact = bounds.iter().find(|bound| ranges::allows(range, bound) == Some(true))?;
            return Some(format!("={exact}"));
        };
        let within = bounds.iter().filter(|bound| series_of(bound) == series && **bound != series);
        Some(match within.max_by_key(|bound| ranges::numbers(bound)) {
            Some(least) => format!(">={least},<{series}.999"),
            None => format!("={series}"),
        })
    }
}

fn is_a_version(word: &str) -> bool {
    word.split('.').all(|number| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::CHANNELS;

    #[test]
    fn a_version_of_cis_comes_to_a_series_that_is_kept_up() {
        let [python, node, ..] = &CHANNELS;
        assert_eq!(
            ["23", "23.1", "22.3", "latest", "lts/*"].map(|it| node.nearest_series(it)),
            ["24", "24", "22.3", "26", "lts/*"]
        );
        assert_eq!(["0.10", "12", "16.1"].map(|it| node.nearest_series(it)), ["16", "16", "16.1"]);
        assert_eq!(["3.9", "3", "3.6", "2.7"].map(|it| python.nearest_series(it)), ["3.9", "3", "3.8", "3.8"]);
    }

    #[test]
    fn only_a_go_that_is_far_behind_the_hosts_is_fetched() {
        let for_ci = |named: &[&str]| super::outgrown_go(named, "1.26.3");
        assert_eq!(for_ci(&["1.17", "1.18.5"]).unwrap(), "go-nocgo=1.18 or else go-nocgo");
        assert_eq!([&["1.18", "stable"][..], &["1.24"], &["1.12"], &[]].map(for_ci), [const { None }; 4]);
    }

    #[test]
    fn a_range_comes_to_one_series_that_holds_only_versions_in_it() {
        let [python, node, _, go, _] = &CHANNELS;
        for (channel, range, chosen) in [
            (python, "*", "=3.12"),
            (python, ">=3.13", "=3.13"),
            (python, ">=3.8,<3.11", "=3.10"),
            (python, ">=3.17", "=3.17"),
            (python, "==3.12.4", "=3.12.4"),
            (node, "^20.19 || >=22.12.0", ">=22.12.0,<22.999"),
            (node, "24.x", "=24"),
            (go, ">=1.27.1", ">=1.27.1"),
        ] {
            assert_eq!(channel.choose(range).unwrap(), chosen, "{range}");
        }
    }
}
