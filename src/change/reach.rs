//! What the tests reach: the graph walked along its edges.

use crate::analysis::Graph;

/// For each file, whether a file with tests leads to it, or is it.
pub fn by_tests(graph: &Graph) -> Vec<bool> {
    let mut outgoing = vec![Vec::new(); graph.files.len()];
    graph.edges.iter().chain(&graph.implied).for_each(|edge| outgoing[edge.from].push(edge.to));
    let mut reached: Vec<bool> = graph.files.iter().map(|file| file.has_tests && !file.deleted).collect();
    let mut waiting: Vec<usize> = (0..reached.len()).filter(|&file| reached[file]).collect();
    while let Some(file) = waiting.pop() {
        waiting.extend(outgoing[file].iter().filter(|&&next| !std::mem::replace(&mut reached[next], true)));
    }
    reached
}

/// Words for people, which no program is expected to read.
pub fn is_prose(path: &str) -> bool {
    let name = super::delta::name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_notice =
        ["AUTHORS", "CHANGELOG", "CHANGES", "CONTRIBUTING", "LICENCE", "LICENSE", "NOTICE", "README"].contains(&stem);
    let in_manual = !path.contains('/') || path.starts_with("docs/") || path.starts_with("doc/");
    match extension {
        "md" | "rst" | "adoc" => is_notice || in_manual,
        "" | "txt" => is_notice,
        _ => false,
    }
}
