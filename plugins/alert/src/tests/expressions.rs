//! What conditions mean, on one row with every kind of value.

use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, json};

use crate::Alert;

/// Each column's name, type and text.
const ROW: [(&str, &str, &str); 16] = [
    ("id", "int8", "1152921504606846976"),
    ("count", "int4", "7"),
    ("amount", "numeric", "500.50"),
    ("whole", "numeric", "2.00"),
    ("long", "numeric", "9223372036854775807.9"),
    ("nan", "numeric", "NaN"),
    ("top", "numeric", "Infinity"),
    ("bottom", "numeric", "-Infinity"),
    ("f", "float8", "2.5"),
    ("tenth", "float4", "0.1"),
    ("f_nan", "float8", "NaN"),
    ("f_top", "float8", "Infinity"),
    ("f_bottom", "float4", "-Infinity"),
    ("digits", "text", "42"),
    ("prices", "jsonb", r#"{"all": [500.5, 2], "long": 985.6906946328695}"#),
    ("meta", "jsonb", r#"{"z": 1, "aa": 2, "m": 3, "b": 4, "y": 5, "c": {"q": 1, "p": 2}}"#),
];

/// The condition's result in a new instance, or the message of its gap or its refusal.
fn outcome(condition: &str) -> Result<bool, String> {
    let boundary = Boundary::new().table("t", &ROW.map(|(name, type_name, _)| (name, type_name)));
    let settings = format!("[[settings.rules]]\ntable = 't'\ncondition = \"{condition}\"");
    let mut row = json!({});
    for (name, _, text) in ROW {
        row[name] = json!(text);
    }
    let findings = Harness::<Alert>::with_boundary(&settings, boundary)
        .and_then(|mut plugin| plugin.run(&TransactionBuilder::new().insert("t", row)))
        .map_err(|error| format!("refused: {error}"))?;
    match findings.first() {
        Some(gap) if gap.code() == "condition_undecided" => Err(gap.message().to_owned()),
        finding => Ok(finding.is_some()),
    }
}

#[track_caller]
fn assert_true(conditions: &[&str]) {
    let mut wrong = Vec::new();
    for condition in conditions {
        let outcome = outcome(condition);
        if outcome != Ok(true) {
            wrong.push(format!("{condition}: {outcome:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn assert_undecided(cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (condition, cause) in cases {
        match outcome(condition) {
            Err(message) if message.contains("is undecided") && message.contains(cause) => {}
            other => wrong.push(format!("{condition}: {other:?}")),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn numbers_are_equal_at_any_depth() {
    assert_true(&[
        "[500.5] == [new.amount] && [new.amount] == [500.5] && !([500.5] != [new.amount])",
        "[500.6] != [new.amount] && [500.5, 1] != [new.amount] && [] != [new.amount]",
        "[[2], [2u], [2.0]] == [[new.whole], [new.whole], [new.whole]]",
        "{'a': [500.5]} == {'a': [new.amount]} && {'a': 500.5} != {'b': new.amount}",
        "{1: 2} == {1u: new.whole} && {1: 2} != {1: new.whole, 2: 2}",
        "new.prices.all == [new.amount, new.whole] && [new.amount, 2] == new.prices.all",
        "[500.5] in [[1], [new.amount]] && {'a': 2} in [{'a': new.whole}]",
        "[5] == [new.f * 2] && [1001] == [new.amount].map(x, x * 2)",
        "[9007199254740992.0] != [9007199254740993]",
        "['500.50'] != [new.amount] && [null] != [new.amount] && [new.amount] != new.amount",
        "new.amount in ['a', 500.5] && !(new.amount in ['a', 1]) && !(new.amount in [])",
        "new.prices.long == 985.6906946328695",
    ]);
    assert_undecided(&[
        ("new.digits in [42, null]", "string, int"),
        ("new.amount in ['500.50']", "decimal, string"),
    ]);
}

#[test]
fn a_large_double_counts_as_the_whole_number_it_is() {
    assert_true(&[
        "new.id == double(new.id) && [double(new.id)] == [new.id] && double(new.id) <= new.id",
        "new.id + 1 > double(new.id) && double(new.id) > new.id - 1",
        "9223372036854775808u == 9223372036854775808.0 && decimal(new.id) == double(new.id)",
        "decimal('1e23') == 1e23",
    ]);
}

#[test]
fn any_whole_number_is_a_key_or_an_index() {
    assert_true(&[
        "{2: 'a'}[new.whole] == 'a' && {2u: 'a'}[new.whole] == 'a' && {5: 'a'}[new.f * 2] == 'a'",
        "{2: 'a'}[2.0] == 'a' && {2: 'a'}[2u] == 'a' && {-2: 'a'}[-new.whole] == 'a'",
        "{18446744073709551615u: 'a'}[decimal('18446744073709551615.0')] == 'a'",
        "new.whole in {2: 'a'} && !(new.amount in {500: 'a'}) && !(new.nan in {0: 'a'})",
        "['a', 'b', 'c'][new.whole] == 'c' && ['a', 'b', 'c'][2.0] == 'c'",
        "{new.whole: 'a'} == {2: 'a'}",
    ]);
    assert_undecided(&[
        ("{500: 'a'}[new.amount] == 'a'", "500.50"),
        ("{3: 'a'}[new.whole] == 'a'", "No such key: 2"),
        ("['a'][new.whole] == 'a'", "out of bounds"),
        ("size({new.amount: 'a'}) == 1", "500.50"),
        ("size({new.whole: 'a', 2: 'b'}) == 2", "repeated key"),
    ]);
}

#[test]
fn conversions_truncate_and_check_the_range() {
    assert_true(&[
        "int(new.amount) == 500 && int(-new.amount) == -500 && uint(new.amount) == 500u",
        "int(decimal('-0.9')) == 0 && int(decimal('1e3')) == 1000 && int(new.amount) / 3 == 166",
        "int(new.long) == 9223372036854775807 && int(-new.long - 1) == -9223372036854775808",
        "uint(new.long * 2) == 18446744073709551615u",
        "int(new.f) == 2 && int(new.f * 3) == 7 && uint(new.count) == 7u && int(new.digits) == 42",
        "double(new.amount) == 500.5 && double(new.count) == 7.0 && double(new.digits) == 42.0",
        "string(new.amount) == '500.50' && string(new.f) == '2.5' && string(new.count) == '7'",
        "string(bytes(new.digits)) == '42' && bytes(new.digits) == b'42' && bool('true')",
        "dyn(new.amount) == 500.5 && dyn([new.whole]) == [2]",
        "type(new.count) == int && type(new.f) == double && type(new.digits) == string",
        "type(new.amount) == decimal && type(new.nan) == decimal && type(new.amount) != double",
        "type(new.meta) == map && type(new.prices.all) == list && type(null) == null_type",
        "type(1u) == uint && type(b'') == bytes && type(true) == bool && type(int) == type",
        "type(new.f) in [int, double] && type(int(new.amount)) == int",
    ]);
    assert_undecided(&[
        ("int(new.long + 1) > 0", "out of range"),
        ("int(-new.long - 2) < 0", "out of range"),
        ("uint(new.long * 2 + 1) > 0", "out of range"),
        ("uint(-new.amount) > 0", "out of range"),
        ("uint(decimal('-0.5')) == 0", "out of range"),
        ("double(decimal('1e400')) > 0", "out of range"),
        ("int(new.nan) > 0", "out of range"),
        ("uint(new.top) > 0", "out of range"),
        ("int(new.f_top) > 0", "overflow"),
        ("decimal('many') > 0", "expected a number"),
        ("bool(new.amount)", "decimal"),
    ]);
}

#[test]
fn mixed_arithmetic_works_in_further_operations() {
    assert_true(&[
        "new.f * 2 / 1.0 == 5.0 && 10.0 / (new.f * 2) == 2 && (new.f + 1) / (new.f + 1) == 1",
        "new.f / 2 == 1.25 && new.count / 2.0 == 3.5 && new.amount / 2 == 250.25",
        "new.f * 2 % 2 == 1 && new.amount % 100 == 0.5 && -new.amount % 100 == -0.5",
        "new.count % new.whole == 1 && new.count % -2.5 == 2 && new.f * 2 / 3.0 % 1.0 > 0.6",
        "-(new.f * 2) / 2.0 == -2.5 && -(new.count + 1u) % 3 == -2",
        "new.tenth * 3 == 0.3 && new.tenth * 3 / 0.1 == 3",
        "new.f * 2 / 3.0 == 5.0 / 3.0 && new.count / 3.0 == 7.0 / 3.0",
        "new.long / 3.0 > decimal('3074457345618258602.6333333333')",
        "size(string(new.whole / 3)) == 102 && string(new.whole / 3).endsWith('667')",
        "new.count / 2 == 3 && -new.count % 2 == -1 && new.tenth + 0.2 != 0.3",
        "new.f * 2 / 0.0 == new.f_top && -new.f / 0 == new.f_bottom",
        "'a' + new.digits == 'a42' && [1] + [new.whole] == [1, 2] && b'a' + b'b' == b'ab'",
    ]);
    assert_undecided(&[
        ("new.amount / 0 > 0", "division by zero"),
        ("new.amount % 0.0 > 0", "division by zero"),
        ("new.count / 0 > 0", "Division by zero"),
        ("new.f % 2.0 > 0", "double, double"),
        ("new.amount + new.digits > 0", "decimal, string"),
        ("-new.digits > 0", "expected a number"),
    ]);
}

#[test]
fn a_numeric_nan_does_not_slip_under_a_limit() {
    assert_undecided(&[("new.nan > 500", "has no order"), ("1.0 >= new.nan", "has no order")]);
}

#[test]
fn infinities_and_nan_follow_ieee_754() {
    for (top, bottom, nan) in [("f_top", "f_bottom", "f_nan"), ("top", "bottom", "nan")] {
        let conditions = [
            "TOP > 500 && 500u < TOP && TOP > 1e308 && TOP > new.amount && TOP > decimal('1e400')",
            "BOTTOM < 0 && decimal('-1e400') >= BOTTOM && BOTTOM < TOP && -TOP == BOTTOM",
            "TOP == new.top && TOP == new.f_top && TOP >= TOP && TOP != 1 && [TOP] == [1.0 / 0.0]",
            "TOP + 1 == TOP && 1 - TOP == BOTTOM && TOP * -2 == BOTTOM && TOP / new.amount == TOP",
            "TOP * decimal('1e-400') == TOP && decimal('1e400') - TOP == BOTTOM",
            "new.amount / TOP == 0 && new.amount % TOP == new.amount",
            "[TOP * 0, TOP - TOP, TOP / TOP, TOP % 2, NAN + 1, -NAN].all(x, x != x)",
            "NAN != NAN && !(NAN == NAN) && NAN != 1 && [NAN] != [NAN] && !(NAN in [NAN, 1])",
            "[1, 1u, 1.0, new.amount, TOP, new.f_nan].all(x, !(new.f_nan <= x || x < new.f_nan))",
            "double(TOP) == double('Infinity') && decimal(BOTTOM) == decimal('-Infinity')",
            "[TOP, BOTTOM, NAN].map(x, string(x)) == ['Infinity', '-Infinity', 'NaN']",
        ]
        .map(|condition| {
            condition
                .replace("TOP", &format!("new.{top}"))
                .replace("BOTTOM", &format!("new.{bottom}"))
                .replace("NAN", &format!("new.{nan}"))
        });
        assert_true(&conditions.each_ref().map(String::as_str));
    }
}

#[test]
fn macros_visit_the_keys_of_a_map_in_order() {
    assert_true(&[
        "new.meta.map(k, k) == ['aa', 'b', 'c', 'm', 'y', 'z']",
        "new.meta.filter(k, k > 'b') == ['c', 'm', 'y', 'z'] && new.meta.c.map(k, k) == ['p', 'q']",
        "{3: 0, 10: 0, -1: 0, 2: 0, 7: 0}.map(k, k > 0, k * 2) == [4, 6, 14, 20]",
        "{'a': 0, true: 0, 1u: 0, false: 0, 2: 0}.map(k, k) == [2, 1u, false, true, 'a']",
        "[new.meta].map(m, m.map(k, k)[0]) == ['aa'] && new.meta.exists_one(k, k == 'm')",
        "[3, 1, 2].map(x, x) == [3, 1, 2]",
    ]);
}

#[test]
fn a_gap_has_the_same_message_in_every_instance() {
    for condition in [
        "new.meta.all(k, {'x': true}[k])",
        "new.meta.exists(k, {'x': true}[k])",
        "new.meta.exists_one(k, {'x': true}[k])",
        "'1' in {1: 0, 2u: 0, true: 0}",
        "'a' + new.meta == 'a'",
        "1 / new.meta == 1",
        "1 % [new.meta] == 1",
        "[1] + new.meta == [1]",
        "new.meta - new.meta == 1",
        "[new.meta] < [new.meta]",
        "size({new.meta: 1}) == 1",
        "{'a': 1}[new.meta] == 1",
        "[1][[new.meta]] == 1",
        "int(new.meta) == 1",
        "new.meta.contains(new.meta)",
        "new.meta && new.meta",
        "{'a': new.amount, 'b': int, 'c': new.meta}",
    ] {
        let first = outcome(condition);
        assert!(first.as_ref().is_err_and(|gap| gap.contains("is undecided")), "{condition}");
        for _ in 0..10 {
            assert_eq!(outcome(condition), first, "{condition}");
        }
    }
}
