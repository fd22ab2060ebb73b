//! The languages in which a file can use another without importing it.

use super::{edges, tests_reaching, unresolved};
use crate::rig::World;

#[test]
fn a_rust_path_leads_to_the_file_that_defines_the_name() {
    let library = "#[macro_use] mod macros;\nmod shapes;\n#[path = \"odd/place.rs\"] mod moved;\ncfg_if! { if #[cfg(unix)] {\nmod unix; } }\n\
        pub use shapes::round::{Circle as Round, self};\nmod gone;";
    let unix = "use crate::Round;\nuse serde::Serialize; use std::fmt;\nfn f() { twice!(super::moved::go()); }\n\
        const A: &str = include_str!(\"../data.txt\");";
    let world = World::new();
    world.repository(&[
        ("Cargo.toml", "[workspace.dependencies]\ngeo = { path = 'geo', package = 'geo-core' }"),
        ("geo/Cargo.toml", "[package]\nname = 'geo-core'"),
        ("geo/data.txt", ""),
        ("geo/src/lib.rs", library),
        ("geo/src/macros.rs", "macro_rules! twice { ($e:expr) => { $e } }"),
        ("geo/src/odd/place.rs", "pub fn go() {}"),
        ("geo/src/shapes.rs", "pub mod round;\npub struct Area;\npub fn size() {}"),
        ("geo/src/shapes/round.rs", "pub struct Circle;\nmod inner { use super::super::Area; }"),
        ("geo/src/unix.rs", unix),
        ("app/Cargo.toml", "[package]\nname = 'app'\n[dependencies]\ngeo.workspace = true"),
        ("app/src/main.rs", "use geo::*;\nfn main() { let _: Round; }"),
        ("app/tests/run.rs", "#[test] fn runs() {}"),
        ("alone/Cargo.toml", "[package]\nname = 'alone'"),
        ("alone/src/lib.rs", "#[test] fn passes() {}"),
    ]);
    let analysis = world.json(&["analyze", "repo"]);
    assert_eq!(
        edges(&analysis["edges"]),
        [
            "app/src/main.rs:1 import geo/src/lib.rs",
            "app/src/main.rs:2 reference geo/src/shapes/round.rs",
            "geo/src/lib.rs:1 module geo/src/macros.rs",
            "geo/src/lib.rs:3 module geo/src/odd/place.rs",
            "geo/src/lib.rs:2 module geo/src/shapes.rs",
            "geo/src/lib.rs:6 import geo/src/shapes/round.rs",
            "geo/src/lib.rs:5 module geo/src/unix.rs",
            "geo/src/shapes.rs:1 module geo/src/shapes/round.rs",
            "geo/src/shapes/round.rs:2 import geo/src/shapes.rs",
            "geo/src/unix.rs:4 include geo/data.txt",
            "geo/src/unix.rs:3 reference geo/src/macros.rs",
            "geo/src/unix.rs:3 reference geo/src/odd/place.rs",
            "geo/src/unix.rs:1 import geo/src/shapes/round.rs",
        ]
    );
    assert_eq!(unresolved(&analysis), ["missing gone", "external serde::Serialize"]);
    assert_eq!(tests_reaching(&world, "geo/src/unix.rs"), ["app/tests/run.rs"]);
}

#[test]
fn a_go_import_leads_to_the_files_that_declare_what_is_used() {
    let main = "package main\nimport (\n\"fmt\"\ndb \"example.com/shop/store\"\n\"example.com/shop/gone\"\n\"example.org/other\"\n)\n\
        //go:embed pages/*.html\nvar pages string\nfunc main() { fmt.Print(db.Open()) }";
    let open = "package store\nfunc Open() *Row {\nlimit := 1\nreturn &Row{size: limit} }";
    let world = World::new();
    world.repository(&[
        ("go.mod", "module example.com/shop\n"),
        ("main.go", main),
        ("main_test.go", "package main\n"),
        ("pages/index.html", ""),
        ("store/limits.go", "package store\nconst limit, size = 1, 2\nfunc (r Row) Close() {}"),
        ("store/open.go", open),
        ("store/row.go", "package store\ntype Row struct{ size int }"),
        ("store/row_test.go", "package store_test\n"),
        ("other/other_test.go", "package other\n"),
    ]);
    let analysis = world.json(&["analyze", "repo"]);
    assert_eq!(
        edges(&analysis["edges"]),
        [
            "main.go:8 include pages/index.html",
            "main.go:4 import store/open.go",
            "store/limits.go:3 reference store/row.go",
            "store/open.go:2 reference store/row.go",
        ]
    );
    assert_eq!(unresolved(&analysis), ["missing example.com/shop/gone", "external example.org/other"]);
    assert_eq!(tests_reaching(&world, "store/limits.go"), ["main_test.go", "store/row_test.go"]);
    assert_eq!(tests_reaching(&world, "store/row_test.go"), ["store/row_test.go"]);
}

#[test]
fn java_and_kotlin_use_each_others_names_with_and_without_imports() {
    let cart = "package shop;\nimport java.util.List; import org.slf4j.Logger;\nimport static money.Tax.*;\nimport money.*;\n\
        import money.Noted;\nclass Cart<Item> {\nPrice price; Item item;\nLine line;\nvoid f() { money.Bank.open(); } }";
    let pay = "package shop\nimport money.Price as Cost\nfun pay(cost: Cost, total: Int) {\n    Cart<Int>().doubled()\n    round(total)\n}\n";
    let world = World::new();
    world.repository(&[
        ("src/main/java/money/Bank.java", "package money; public class Bank {}"),
        ("src/main/java/money/Noted.java", "package money; public class Noted {}"),
        ("src/main/java/money/Price.java", "package money; public record Price() {}"),
        ("src/main/java/money/Tax.java", "package money; public interface Tax { int RATE = 1; }"),
        ("src/main/java/shop/Cart.java", cart),
        ("src/main/java/shop/Item.java", "package shop; class Item {}"),
        ("src/main/kotlin/Doubled.kt", "package shop\nfun Any.doubled() = 2\n"),
        ("src/main/kotlin/Model.kt", "package shop\nclass Line\nval total = 1\nprivate fun round(x: Long) = x\n"),
        ("src/main/kotlin/Pay.kt", pay),
        ("src/main/kotlin/Round.kt", "package shop\nfun round(x: Int) = x\n"),
        ("src/test/java/shop/Paying.java", "package shop; class Paying { @Test void pays() { PayKt.pay(); } }"),
    ]);
    let analysis = world.json(&["analyze", "repo"]);
    let short =
        |edge: &String| edge.split(' ').map(|word| word.rsplit('/').next().unwrap()).collect::<Vec<_>>().join(" ");
    assert_eq!(
        edges(&analysis["edges"]).iter().map(short).collect::<Vec<_>>(),
        [
            "Cart.java:9 reference Bank.java",
            "Cart.java:5 type Noted.java",
            "Cart.java:7 reference Price.java",
            "Cart.java:3 import Tax.java",
            "Cart.java:8 reference Model.kt",
            "Pay.kt:2 import Price.java",
            "Pay.kt:4 reference Cart.java",
            "Pay.kt:4 reference Doubled.kt",
            "Pay.kt:5 reference Round.kt",
            "Paying.java:1 reference Pay.kt",
        ]
    );
    assert_eq!(unresolved(&analysis), ["external org.slf4j.Logger"]);
    assert_eq!(tests_reaching(&world, "src/main/java/money/Tax.java"), ["src/test/java/shop/Paying.java"]);
}

#[test]
fn a_common_kotlin_test_is_reached_from_a_platforms_actual_declaration() {
    let world = World::new();
    world.repository(&[
        ("shared/Clock.kt", "package time\nexpect fun now(): Long\n"),
        ("jvm/Clock.kt", "package time\nactual fun now() = 1L\n"),
        ("shared/test/Ticks.kt", "package time\nclass Ticks {\n    @Test fun ticks() = now()\n}\n"),
    ]);
    assert_eq!(tests_reaching(&world, "jvm/Clock.kt"), ["shared/test/Ticks.kt"]);
}
