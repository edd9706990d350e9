//! Running contenders in turn, and printing what they did.

use std::time::Instant;

pub type Contender<'a> = (&'a str, Box<dyn FnMut() -> f64 + 'a>);

pub fn contender<'a>(name: &'a str, run: impl FnMut() -> f64 + 'a) -> Contender<'a> {
    (name, Box::new(run))
}

/// Each round runs every contender once, starting one further on. Returns their medians.
pub fn interleave<'a>(rounds: usize, mut contenders: Vec<Contender<'a>>) -> Vec<(&'a str, f64)> {
    let count = contenders.len();
    let mut samples = vec![Vec::new(); count];
    for place in (0..rounds).flat_map(|round| (0..count).map(move |turn| (round + turn) % count)) {
        samples[place].push(contenders[place].1());
    }
    contenders
        .iter()
        .zip(samples)
        .map(|((name, _), samples)| (*name, percentile(samples, 50)))
        .collect()
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// Each figure, and its ratio to the first.
pub fn table(title: &str, unit: &str, rows: &[(&str, f64)]) {
    println!("\n| {title} | {unit} | ratio |\n|---|--:|--:|");
    for (name, figure) in rows {
        let decimals = if *figure < 10.0 { 2 } else { usize::from(*figure < 100.0) };
        println!("| {name} | {figure:.decimals$} | {:.2} |", figure / rows[0].1);
    }
}
