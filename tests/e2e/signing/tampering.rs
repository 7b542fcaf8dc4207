//! Seeded edits of a receipt and of an export, each of which must be refused.

use sha2::{Digest, Sha256};

use super::*;

/// With findings, a gap, and a prune before them.
fn eventful() -> World {
    let world = signed_shop("");
    world.install("row-limit", "max_rows = 1");
    world.act("early", "INSERT INTO orders VALUES (0)");
    world.catch_up();
    world.ok("prune --before 1ms");
    world.act("one", "INSERT INTO orders VALUES (1)");
    world.catch_up();
    world.act("two", "INSERT INTO orders VALUES (2), (3)");
    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    world.db.run("ALTER PUBLICATION deedglass_pub ADD TABLE refunds");
    world.catch_up();
    world
}

/// The pointer of everything in it that holds nothing else.
fn leaves_in(value: &Value, pointer: String, found: &mut Vec<String>) {
    let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields
                .iter()
                .for_each(|(key, it)| leaves_in(it, format!("{pointer}/{}", escaped(key)), found));
        }
        Value::Array(items) if !items.is_empty() => {
            items
                .iter()
                .zip(0..)
                .for_each(|(it, at)| leaves_in(it, format!("{pointer}/{at}"), found));
        }
        _ => found.push(pointer),
    }
}

fn edit(value: &mut Value, random: &mut fastrand::Rng) {
    *value = match value.take() {
        Value::Number(number) => json!(number.as_u64().unwrap() + 1),
        Value::String(text) if !text.is_empty() => {
            let mut chars: Vec<_> = text.chars().collect();
            let at = random.usize(..chars.len());
            chars[at] = if chars[at] == '1' { '2' } else { '1' };
            String::from_iter(chars).into()
        }
        _ => json!("1"),
    };
}

/// Hashes each record again, and links it to the one before, from the first that `is_due`.
fn rehash(records: &mut [Value], is_due: impl Fn(usize) -> bool) {
    for at in (0..records.len()).filter(|at| is_due(*at)) {
        if at > 0 && is_due(at - 1) {
            records[at]["prev"] = records[at - 1]["hash"].clone();
            records[at]["n"] = json!(records[at - 1]["n"].as_u64().unwrap() + 1);
        }
        let mut fields = records[at].as_object().unwrap().clone();
        fields.retain(|key, _| key != "hash" && key != "verdict");
        let hash = Sha256::digest(json!(fields).to_string());
        records[at]["hash"] = format!("sha256:{}", hex::encode(hash)).into();
    }
}

fn text_of(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[track_caller]
fn assert_refused(world: &World, lines: &[Value], what: &str) {
    let ran = world.run_with_input("verify - --key shop.pub --json", text_of(lines).as_bytes());
    assert_eq!(ran.code, Some(1), "{what}: {}{}", ran.stdout, ran.stderr);
    assert_eq!(json_lines(&ran.stdout)[0]["ok"], false, "{what}");
}

#[test]
fn every_edit_removal_and_reordering_of_a_receipt_is_refused() {
    let (mut world, mut random) = (eventful(), fastrand::Rng::with_seed(1));
    let (sound, other) = (receipt(&world, "two"), receipt(&world, "one"));
    world.run_with_input("verify - --key shop.pub", sound.to_string().as_bytes()).exits(0);
    let refuse = |what: &str, change: &mut dyn FnMut(&mut Value)| {
        let mut changed = sound.clone();
        change(&mut changed);
        assert_ne!(changed, sound, "{what}");
        assert_refused(&world, &[changed], what);
    };
    let mut places = Vec::new();
    leaves_in(&sound, String::new(), &mut places);
    assert!(places.len() > 100);
    places.extend(["/checkpoint", "/statement"].repeat(40).into_iter().map(String::from));
    for place in &places {
        refuse(place, &mut |it| edit(it.pointer_mut(place).unwrap(), &mut random));
    }

    fn records(receipt: &mut Value) -> &mut Vec<Value> {
        receipt["records"].as_array_mut().unwrap()
    }
    let count = sound["records"].as_array().unwrap().len();
    assert_eq!(count, 4, "plugins, the transaction, its finding and a gap");
    for at in 0..count {
        refuse("removed", &mut |it| drop(records(it).remove(at)));
        refuse("moved", &mut |it| records(it).swap(at, (at + 1) % count));
        refuse("another's", &mut |it| it["records"][at] = other["records"][1].clone());
        refuse("hashed again", &mut |it| {
            let record = &mut it["records"][at]["record"];
            record["connector"] = "other".into();
            rehash(std::slice::from_mut(record), |_| true);
        });
    }
    refuse("added", &mut |it| records(it).push(other["records"][1].clone()));
    refuse("another's statement", &mut |it| it["statement"] = other["statement"].clone());
    refuse("a checkpoint as the statement", &mut |it| it["statement"] = it["checkpoint"].clone());
    refuse("called clean", &mut |it| {
        it["statement"] = it["statement"].as_str().unwrap().replace("violation", "clean").into();
        it["records"][1]["record"]["verdict"] = "clean".into();
    });
    assert_refused(&world, &[sound.clone(), other], "followed by more");

    // Of the same name, so that only the key itself differs.
    world.write("shop.pub", world.ok("keygen shop.example -o wrong.key"));
    assert_refused(&world, &[sound], "a wrong key");
    use_new_key(&mut world, "wrong2");
    assert_says(&world.fails(2, "receipt two"), &["export the right key"]);
}

#[test]
fn every_edit_removal_and_reordering_of_an_export_is_refused_even_if_it_is_hashed_again() {
    let (world, mut random) = (eventful(), fastrand::Rng::with_seed(2));
    let sound = world.json("log");
    world.run_with_input("verify - --key shop.pub", text_of(&sound).as_bytes()).exits(0);
    assert!(sound[0]["type"] == "head" && sound[0]["start"]["size"].as_u64() > Some(0));
    let first_linked = sound.iter().position(|it| it["code"] == "pruned").unwrap();
    let mut fooled_the_chain = 0;
    for at in 0..sound.len() {
        let mut places = Vec::new();
        leaves_in(&sound[at], String::new(), &mut places);
        random.shuffle(&mut places);
        for place in places.iter().take(8) {
            let mut lines = sound.clone();
            edit(lines[at].pointer_mut(place).unwrap(), &mut random);
            assert_refused(&world, &lines, &format!("line {at}, {place}"));
        }
        let (mut removed, mut moved, mut rewritten) = (sound.clone(), sound.clone(), sound.clone());
        removed.remove(at);
        assert_refused(&world, &removed, &format!("line {at} removed"));
        moved.swap(at, (at + 1) % sound.len());
        assert_refused(&world, &moved, &format!("line {at} moved"));
        if at > 0 {
            assert_refused(&world, &sound[..at], &format!("cut at line {at}"));
        }
        if at > first_linked {
            rewritten[at]["connector"] = "other".into();
            for lines in [&mut rewritten, &mut removed] {
                rehash(lines, |line| line >= at - 1);
                let keyless = world.run_with_input("verify -", text_of(lines).as_bytes());
                fooled_the_chain += usize::from(keyless.code == Some(0));
                assert_refused(&world, lines, &format!("hashed again from line {at}"));
            }
        }
    }
    assert!(fooled_the_chain > 5, "{fooled_the_chain}");

    world.write("shop.pub", world.ok("keygen shop.example -o wrong.key"));
    assert_refused(&world, &sound, "a wrong key");
    assert_says(&world.fails(1, "verify --key shop.pub"), &["not among the keys given"]);
}

#[test]
fn a_fork_by_the_holder_of_the_key_fails_a_saved_head_even_if_it_is_pruned_away() {
    let world = eventful();
    std::fs::create_dir(world.path("fork")).unwrap();
    world.ok("backup fork/shop.db");
    save_head(&world, "common.json");
    world.ok("silence --for 1m --note true");
    save_head(&world, "saved.json");
    let in_fork = |command: &str| format!("{command} --data-dir fork");
    for _ in 0..3 {
        world.ok(&in_fork("silence --for 1m --note false"));
    }
    let check = |command: &str, refusal: &str| {
        for (head, code) in [("common.json", 0), ("saved.json", 1)] {
            let made = world.ok(&in_fork(&format!("{command} --head {head}")));
            let verify = format!("verify - --key shop.pub --head {head}");
            let ran = world.run_with_input(&verify, made.as_bytes()).exits(code);
            assert_eq!(ran.stdout.contains(refusal), code == 1, "{}", ran.stdout);
            world.run(&in_fork(&verify.replace(" - ", " "))).exits(code);
        }
    };
    // With both in one file, a proof for the earlier is not enough.
    world.write("both.jsonl", world.read("common.json") + &world.read("saved.json"));
    let check_both = |command: &str| {
        let made = world.ok(&in_fork(&format!("{command} --head common.json")));
        world.run_with_input("verify - --key shop.pub --head both.jsonl", made.as_bytes()).exits(1);
    };
    check_both("receipt two");
    check("receipt two", "does not extend the saved head");
    check("log --json", "not what a saved head covers");
    world.ok(&in_fork("prune --before 1ms"));
    check_both("log --json");
    check("log --json", "not what a saved head covers");
}
