//! Random formulas, each with a plain closure that works it out. They share no code with the library.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

/// In the order that [`Formula::value`] takes them. NaN is missing.
pub const NAMES: [&str; 9] = [
    "distance",
    "start_distance",
    "end_distance",
    "span",
    "along",
    "block.a",
    "block.b",
    "point.c",
    "point.d",
];

type Value = dyn Fn(&[f64; 9]) -> f64;

pub struct Formula {
    pub text: String,
    pub value: Box<Value>,
}

fn truth(is_true: bool, operands: [f64; 2]) -> f64 {
    if operands.iter().any(|operand| operand.is_nan()) { f64::NAN } else { is_true.into() }
}

fn join(form: &str, [a, b]: [Formula; 2], operation: fn(f64, f64) -> f64) -> Formula {
    let text = format!("({})", form.replace('A', &a.text).replace('B', &b.text));
    Formula { text, value: Box::new(move |inputs| operation((a.value)(inputs), (b.value)(inputs))) }
}

type Form = (&'static str, fn(f64, f64) -> f64);

/// `scale` is a usual distance.
pub fn number(random: &mut ChaCha8Rng, scale: f64, depth: u32) -> Formula {
    let forms: [Form; 15] = [
        ("A + B", |a, b| a + b),
        ("A + B", |a, b| a + b),
        ("A - B", |a, b| a - b),
        ("A * B", |a, b| a * b),
        ("A / B", |a, b| a / (b + 0.0)),
        ("min(A, B)", |a, b| if (a + b).is_nan() && (a - b).is_nan() { f64::NAN } else { a.min(b) }),
        ("max(A, B)", |a, b| if (a + b).is_nan() && (a - b).is_nan() { f64::NAN } else { a.max(b) }),
        ("coalesce(A, B)", |a, b| if a.is_nan() { b } else { a }),
        ("hypot(A, B)", |a, b| (a * a + b * b).sqrt()),
        ("abs(A)", |a, _| a.abs()),
        ("sqrt(A)", |a, _| a.sqrt()),
        ("log(A)", |a, _| a.ln()),
        ("A ** 1.5", |a, _| (a + 0.0).powf(1.5)),
        ("A * (2 + cos(B))", |a, b| a * (2.0 + b.cos())),
        ("if(A < B, A, 2 * B)", |a, b| if a < b { a } else { 2.0 * b }),
    ];
    if depth > 0 {
        let (form, operation) = *forms.choose(random).unwrap();
        return join(
            form,
            [depth - 1, random.random_range(0..depth)].map(|depth| number(random, scale, depth)),
            operation,
        );
    }
    match random.random_range(0..15usize).saturating_sub(4) {
        name @ ..9 => Formula { text: NAMES[name].to_owned(), value: Box::new(move |inputs| inputs[name]) },
        _ => {
            let constant = *[0.0, 2.0, scale, 3.0 * scale].choose(random).unwrap();
            Formula { text: format!("{constant:e}"), value: Box::new(move |_| constant) }
        }
    }
}

pub fn condition(random: &mut ChaCha8Rng, scale: f64, depth: u32) -> Formula {
    let tests: [Form; 6] = [
        ("A < B", |a, b| truth(a < b, [a, b])),
        ("A <= B", |a, b| truth(a <= b, [a, b])),
        ("A > B", |a, b| truth(a > b, [a, b])),
        ("A != B", |a, b| truth(a != b, [a, b])),
        ("A = B", |a, b| truth(a == b, [a, b])),
        ("A is not null", |a, _| (!a.is_nan()).into()),
    ];
    let logic: [Form; 3] = [
        ("A and B", |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { truth(true, [a, b]) }),
        ("A or B", |a, b| if a == 1.0 || b == 1.0 { 1.0 } else { truth(false, [a, b]) }),
        ("not A", |a, _| truth(a == 0.0, [a; 2])),
    ];
    let (form, operation) = *if depth == 0 { &tests[..] } else { &logic }.choose(random).unwrap();
    let operands = [1, 0].map(|size| {
        if depth == 0 { number(random, scale, size) } else { condition(random, scale, depth - 1) }
    });
    join(form, operands, operation)
}
