use super::*;

/// Erases the types, and strips the `__line` markers from the result.
fn erased(source: &str) -> String {
    let code = erase(source).unwrap_or_else(|error| panic!("{source}: {error:?}"));
    (1..100).fold(code, |code, line| code.replace(&format!("__line={line};"), ""))
}

fn is_javascript(code: &str) -> bool {
    let (allocator, code) = (Allocator::default(), format!("async function f() {{{code}\n}}"));
    Parser::new(&allocator, &code, SourceType::mjs()).parse().diagnostics.is_empty()
}

const CASES: &[(&str, &str)] = &[
    ("const a: number[] = [], b: T = 1;", "const a = [], b = 1;"),
    ("let a!: T, {b}: U = c;", "let a, {b} = c;"),
    ("interface A { b: 1 } type C = A; declare const d: C; declare enum E {}", "; ; ; ;"),
    ("return (a as any as T)!.b! satisfies U;", "return (a).b;"),
    ("(a as any).b = c!; [d!, (e as T)] = f; g!++;", "(a).b = c; [d, (e)] = f; g++;"),
    ("const a = () => <T>{b: 1};", "const a = () => ({b: 1});"),
    ("f<T>(new Map<K, V>(), g<T>`x`, h?.<T>(), i<T>);", "f(new Map(), g`x`, h?.(), i);"),
    ("function f<T>(a?: T, b?, c: T = 1 as T, ...d: T[]): a is T {}", "function f(a, b, c = 1, ...d) {}"),
    ("function f(this: T, a) {} function g(this: T) {}", "function f(a) {} function g() {}"),
    ("function f(a: 1): void; function f(a) {}", "; function f(a) {}"),
    ("return async <T,>(a: T, b?: T): Promise<T> => a;", "return async (a, b) => a;"),
    ("return <T,>(): T => a;", "return () => a;"),
    ("try {} catch (e: any) {}", "try {} catch (e) {}"),
    ("x = { m<T>(a: T): T {}, get g(): T {} };", "x = { m(a) {}, get g() {} };"),
    ("abstract class A<T> extends B<T> implements C, D<T> {}", "class A extends B{}"),
    ("x = class implements C {};", "x = class{};"),
    ("class A { private static readonly a?: T = 1; b!: T; #c; [d]?: T; }", "class A { ;static a=1; ;b; ;#c; ;[d]; }"),
    ("abstract class A { declare a: T; abstract b(): T; [k: string]: T; }", "class A { ; ; ; }"),
    ("class A extends B { public override async *m?<T>(a: T) {} }", "class A extends B { ;async *m(a) {} }"),
    ("class A { protected get [a](): T {} static set b(c) {} }", "class A { ;get [a]() {} ;static set b(c) {} }"),
    ("const s = 'a: T' + `${b as T} as T`; // c: T", "const s = 'a: T' + `${b} as T`; // c: T"),
    ("x = a < b ? c : d > (e);", "x = a < b ? c : d > (e);"),
    ("a: for await (const b of c as T) continue a;", "a: for await (const b of c) {__loop(1);continue a;}"),
    ("while (a) do b(); while (c); else_();", "while (a) {__loop(1);do {__loop(1);b();} while (c);} else_();"),
    ("for (;;) while (a) b = c as T", "for (;;) {__loop(1);while (a) {__loop(1);b = c}}"),
];

#[test]
fn types_are_erased_and_the_rest_is_kept() {
    for (typed, plain) in CASES {
        assert_eq!(erased(typed), *plain);
    }
}

#[test]
fn a_newline_anywhere_keeps_the_code_valid_and_on_its_lines() {
    for (typed, _) in CASES {
        for (at, _) in typed.match_indices(' ') {
            let source = format!("{}\n{}\nlast()", &typed[..at], &typed[at..]);
            let Ok(code) = erase(&source) else { continue };
            assert!(is_javascript(&code), "{source}\nbecame\n{code}");
            assert_eq!(code.lines().nth(2), Some("__line=3;last()"), "{source}");
        }
    }
}

#[test]
fn an_erased_end_does_not_join_two_statements() {
    assert_eq!(erase("let a = b as T\n(c)()").unwrap().lines().last(), Some("__line=2;(c)()"));
}

#[test]
fn every_line_ending_and_a_byte_order_mark_count_alike() {
    let clean = erase("let a: T\nlet b: 名\nc()").unwrap();
    assert_eq!(erase("let a: T\r\nlet b: 名\rc()").unwrap(), clean);
    assert_eq!(erase("\u{feff}let a: T\nlet b: 名\nc()").unwrap().trim_start_matches('\u{feff}'), clean);
    assert_eq!(erase("").unwrap(), "");
}

#[test]
fn what_cannot_be_erased_is_refused_with_its_line() {
    for (source, why) in [
        ("const = 1", "Unexpected token"),
        ("}); (function () {", "Unexpected token"),
        ("enum A { B }", "an enum"),
        ("namespace A { export const b = 1 }", "a namespace"),
        ("class A { constructor(private b) {} }", "a parameter property"),
        ("class A { @b c() {} }", "decorators"),
        ("import a from 'b'", "no modules"),
        ("export const a = 1", "no modules"),
    ] {
        let error = erase(&format!("first();\n{source}")).unwrap_err();
        assert!(error.message.contains(why) && error.line == Some(2), "{source}: {error:?}");
    }
}
