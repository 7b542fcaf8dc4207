//! The proof that `clean` is true: random writes, DDL, config edits and restarts against a real
//! server, judged by the tables themselves. `./dev chaos` is the long run.
//!
//! `PGWITNESS_MODEL=FIRST..END` picks the seeds, and `PGWITNESS_MODEL_BINARY` another build to test.

mod evidence;
mod grammar;
mod oracle;
mod script;
mod secrets;
mod snapshot;
mod stage;

use std::ops::Range;

use self::evidence::{Evidence, is_narrow};
use self::grammar::Grammar;
use self::oracle::Counts;
use self::script::{Step, shrink};
use self::stage::{Entry, Log, Stage, Theatre};

const STEPS: usize = 70;

#[test]
fn clean_is_true_on_postgres_15() {
    run(15, Log::Off);
}

#[test]
fn clean_is_true_on_postgres_18() {
    run(18, Log::Off);
}

#[test]
fn clean_is_true_with_the_ddl_log_on_postgres_15() {
    run(15, Log::On);
}

#[test]
fn clean_is_true_with_the_ddl_log_on_postgres_18() {
    run(18, Log::On);
}

fn seeds() -> Range<u64> {
    let range = std::env::var("PGWITNESS_MODEL").unwrap_or("0..20".into());
    let (first, end) = range.split_once("..").expect("PGWITNESS_MODEL is like 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

fn run(version: u32, log: Log) {
    let (mut theatre, mut counts) = (Theatre::new(version, log), Counts::default());
    let mut first_failure = None;
    for seed in seeds() {
        let salt = u64::from(version) + if log == Log::On { 50 } else { 0 };
        let mut grammar = Grammar::new(seed * 100 + salt, version, seed % 10 != 9);
        grammar.tampers_with_log = log == Log::On && seed % 3 == 0;
        theatre.seed = seed;
        let mut stage = Stage::new(&mut theatre);
        let mut steps = grammar.opening(&stage.state());
        steps.iter().for_each(|step| stage.perform(step));
        for _ in 0..STEPS {
            let step = grammar.next(&stage.state(), &stage.lists());
            stage.perform(&step);
            steps.push(step);
        }
        if let Err(fault) = judge(stage, &steps, version, &mut counts) {
            eprintln!("seed {seed} on Postgres {version}: {fault}");
            first_failure.get_or_insert((seed, steps, fault));
        }
    }
    if let Some((seed, steps, fault)) = first_failure {
        panic!(
            "seed {seed} on Postgres {version}: {}",
            report(&mut theatre, steps, version, fault)
        );
    }
    println!("Postgres {version}, seeds {:?}: {counts:?}", seeds());
    let Counts { rebuilt, covered_by_a_gap, breaches_caught, secrets, narrow_gaps } = counts;
    assert!(
        log == Log::Off || narrow_gaps >= seeds().count() as u64 / 10,
        "the log explains little: {counts:?}"
    );
    let fewest = [rebuilt, covered_by_a_gap, breaches_caught, secrets].into_iter().min();
    assert!(fewest >= Some(seeds().count() as u64 / 10), "the scenarios prove little: {counts:?}");
}

/// The fault, with the shortest script found that has one of its kind.
fn report(theatre: &mut Theatre, steps: Vec<Step>, version: u32, mut fault: String) -> String {
    let kind = fault.split(':').next().unwrap().to_owned();
    let shortest = shrink(steps, |steps| {
        let mut stage = Stage::new(theatre);
        steps.iter().for_each(|step| stage.perform(step));
        match judge(stage, steps, version, &mut Counts::default()) {
            Err(again) if again.starts_with(&kind) => {
                fault = again;
                true
            }
            _ => false,
        }
    });
    let script: Vec<_> = shortest.iter().map(Step::to_string).collect();
    format!("{fault}\n{}", script.join("\n"))
}

fn judge(
    mut stage: Stage,
    steps: &[Step],
    version: u32,
    counts: &mut Counts,
) -> Result<(), String> {
    stage.look();
    stage.pgwitness("verify").map_err(|printed| format!("chain: {printed}"))?;
    let export = stage.pgwitness("log --json").map_err(|printed| format!("export: {printed}"))?;
    let mut evidence = Evidence::read(&export, version);
    let is_tampering = |step: &Step| matches!(step, Step::Ddl(sql) if sql.to_lowercase().contains("trigger") || sql.contains("ddl_log"));
    evidence.has_log = stage.log() == Log::On;
    evidence.is_fully_logged = evidence.has_log && !steps.iter().any(is_tampering);
    counts.narrow_gaps += evidence.gaps.values().filter(|gap| is_narrow(gap)).count() as u64;
    oracle::check(&stage.diary, &evidence, counts)?;

    // The store compresses its records, which the export shows. `mirror` puts there all that it saw.
    let mut kept = vec![("the export".to_owned(), export.into_bytes())];
    kept.push(("the logs".into(), stage.logs.clone().into_bytes()));
    for file in ["alerts.jsonl", ".pgwitness/shop.db", ".pgwitness/shop.db-wal"] {
        kept.push((file.into(), std::fs::read(stage.folder.path(file)).unwrap_or_default()));
    }
    for secret in secrets::planted(&stage.diary) {
        counts.secrets += 1;
        let holds = |bytes| memchr::memmem::find(bytes, secret.as_bytes()).is_some();
        if let Some((place, _)) = kept.iter().find(|(_, bytes)| holds(bytes)) {
            return Err(format!("secret: {secret} is in {place}"));
        }
    }

    let watch_lists = stage.diary.iter().filter(|entry| matches!(entry, Entry::Watched(_))).count();
    let has_ddl = steps.iter().any(|step| matches!(step, Step::Ddl(_) | Step::Concurrently(_)));
    let is_plain = watch_lists <= 2 && !has_ddl;
    match evidence.gaps.values().next() {
        Some(gap) if is_plain => {
            Err(format!("noise: there was no DDL, yet there is the gap {gap}"))
        }
        _ => Ok(()),
    }
}
