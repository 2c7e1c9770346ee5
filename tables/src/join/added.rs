//! The columns that a join adds.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, UInt32Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields};
use arrow_select::take::take;
use nearblock::{Answers, Detail, Side};

use super::kept::{Kept, narrowest};
use crate::error::{Fault, InFile};
use crate::location::Table;
use crate::matcher::{Matcher, Piece};
use crate::{Error, Options};

pub(super) struct Added {
    pub fields: Fields,
    contents: Vec<Content>,
}

enum Content {
    OfBlock(ArrayRef),
    /// NaN is no value.
    OfEntry(fn(&Answers) -> &[f64]),
    Rank,
    Count,
    Total,
    Side,
    Inside,
}

impl Added {
    pub fn new(matcher: &Matcher, options: &Options) -> Result<Self, Error> {
        let (blocks, pick) = (
            &matcher.layer.table,
            |small: DataType, wide: DataType| if options.compact { small } else { wide },
        );
        let field = |name: &str, data_type: DataType| {
            Field::new(format!("{}{name}", options.prefix), data_type, true)
        };
        let measure = |name: &str, column| {
            (field(name, pick(DataType::Float32, DataType::Float64)), Content::OfEntry(column))
        };
        let whole =
            |name: &str, greatest: usize| field(name, pick(narrowest(greatest as i64), DataType::Int64));
        let kept = |kept: Result<Kept, Fault>| {
            kept.map(|Kept { field, values }| (field, Content::OfBlock(values))).in_file(&options.blocks)
        };

        let mut columns = Vec::new();
        if options.count {
            columns.push((whole("count", blocks.rows()), Content::Count));
        } else if options.total.is_some() {
            columns.push((field("total", DataType::Float64), Content::Total));
        } else {
            columns.extend([
                kept(Kept::positions(blocks, options))?,
                measure("distance", |answers| &answers.matches.distances),
            ]);
        }
        if options.k.is_some() || options.all {
            columns.push((whole("rank", options.k.unwrap_or(blocks.rows())), Content::Rank));
        }
        if options.score.is_some() {
            columns.push((field("score", DataType::Float64), Content::OfEntry(|answers| &answers.score)));
        }
        for name in &options.keep {
            columns.push(kept(Kept::column(blocks, name, options))?);
        }
        for detail in options.details()? {
            let name = &detail.to_string();
            match detail {
                // `f32` would move a place by a metre.
                Detail::Closest => {
                    let [x, y] = if matcher.ground.is_planar {
                        ["closest_x", "closest_y"]
                    } else {
                        ["closest_lon", "closest_lat"]
                    };
                    columns
                        .push((field(x, DataType::Float64), Content::OfEntry(|answers| &answers.closest[0])));
                    columns
                        .push((field(y, DataType::Float64), Content::OfEntry(|answers| &answers.closest[1])));
                }
                Detail::Along => columns.push(measure(name, |answers| &answers.along)),
                Detail::Fraction => columns.push(measure(name, |answers| &answers.fraction)),
                Detail::Bearing => columns.push(measure(name, |answers| &answers.bearing)),
                Detail::Margin => columns.push(measure(name, |answers| &answers.margin)),
                Detail::Inside => columns.push((field(name, DataType::Boolean), Content::Inside)),
                Detail::Side => {
                    let labels = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
                    columns.push((field(name, pick(labels, DataType::Utf8)), Content::Side));
                }
            }
        }
        let (fields, contents): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(Self { fields: fields.into(), contents })
    }

    /// A row for each block that was found, and one for a row that has none. Returns which of the
    /// chunk's rows each is, and the columns.
    pub fn columns(
        &self,
        Piece { rows, answers, x }: &Piece<'_>,
    ) -> Result<(UInt32Array, Vec<ArrayRef>), Fault> {
        // Each output row's entry in the answers, and its rank.
        let (mut sources, mut entries) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for (nth, row) in rows.clone().enumerate() {
            let found = answers.entries(nth).take_while(|&entry| answers.matches.blocks[entry].is_some());
            entries.extend(found.zip(1..).map(Some));
            entries.resize(entries.len().max(sources.len() + 1), None::<(usize, i64)>);
            sources.resize(entries.len(), row as u32);
        }
        let each = || entries.iter().map(|entry| entry.map(|(entry, _)| entry));
        let blocks: UInt32Array =
            each().map(|entry| Some(answers.matches.blocks[entry?]?.index() as u32)).collect();
        let number = |value: f64| (!value.is_nan()).then_some(value);
        let column = |(content, field): (&Content, &Arc<Field>)| -> Result<ArrayRef, Fault> {
            let array: ArrayRef = match content {
                Content::OfBlock(values) if values.is_empty() => {
                    arrow_array::new_null_array(values.data_type(), blocks.len())
                }
                Content::OfBlock(values) => take(values, &blocks, None)?,
                Content::OfEntry(column) => {
                    Arc::new(each().map(|entry| number(column(answers)[entry?])).collect::<Float64Array>())
                }
                Content::Rank => {
                    Arc::new(entries.iter().map(|entry| entry.map(|(_, rank)| rank)).collect::<Int64Array>())
                }
                Content::Count => Arc::new(
                    answers
                        .counts
                        .iter()
                        .zip(*x)
                        .map(|(&count, &x)| number(x).map(|_| i64::from(count)))
                        .collect::<Int64Array>(),
                ),
                Content::Total => {
                    Arc::new(answers.totals.iter().copied().map(number).collect::<Float64Array>())
                }
                Content::Inside => {
                    Arc::new(each().map(|entry| answers.inside[entry?]).collect::<BooleanArray>())
                }
                Content::Side => {
                    let name = |side| if side == Side::Left { "left" } else { "right" };
                    Arc::new(each().map(|entry| answers.side[entry?].map(name)).collect::<StringArray>())
                }
            };
            Ok(cast(&array, field.data_type())?)
        };
        Ok((sources.into(), self.contents.iter().zip(&self.fields).map(column).collect::<Result<_, _>>()?))
    }
}
