//! The columns that a join adds.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float64Array, Int8Array, Int64Array, NullArray, StringArray,
    UInt32Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, Schema};
use arrow_select::take::take;
use nearblock::{Answers, Detail, Side};

use super::check_names;
use super::kept::{Kept, narrowest};
use crate::chunk::Chunk;
use crate::error::{Fault, InFile};
use crate::matcher::Piece;
use crate::matcher::atlas::Atlas;
use crate::{Error, Options};

pub(crate) struct Added {
    pub fields: Fields,
    contents: Vec<Content>,
}

/// What becomes of the kept columns and of `side`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Labels {
    /// They hold a value for each row.
    Attached,
    /// Kept columns are null, for the caller to fill from the blocks, and `side` is a dictionary.
    Deferred,
}

enum Content {
    Block,
    /// With its position among the blocks' columns.
    Kept(usize, ArrayRef, Labels),
    /// NaN is no value.
    OfEntry(fn(&Answers) -> &[f64]),
    Rank,
    Count,
    Total,
    Side,
    Inside,
}

impl Added {
    pub fn new(atlas: &Atlas, blocks: &Chunk, options: &Options, labels: Labels) -> Result<Self, Error> {
        let pick = |small: DataType, wide: DataType| if options.compact { small } else { wide };
        let field = |name: &str, data_type: DataType| Field::new(options.named(name), data_type, true);
        let measure = |name: &str, column| {
            (field(name, pick(DataType::Float32, DataType::Float64)), Content::OfEntry(column))
        };
        let whole =
            |name: &str, greatest: usize| field(name, pick(narrowest(greatest as i64), DataType::Int64));
        let kept = |name: &str| -> Result<_, Fault> {
            let Kept { field, values } = Kept::column(blocks, name, options)?;
            Ok((field, Content::Kept(Kept::find(blocks, name)?, values, labels)))
        };

        let mut columns = Vec::new();
        if options.count {
            columns.push((whole("count", atlas.len), Content::Count));
        } else if options.total.is_some() {
            columns.push((field("total", DataType::Float64), Content::Total));
        } else {
            columns.extend([
                (whole("block", atlas.len.saturating_sub(1)), Content::Block),
                measure("distance", |answers| &answers.matches.distances),
            ]);
        }
        if options.k.is_some() || options.all {
            columns.push((whole("rank", options.k.unwrap_or(atlas.len)), Content::Rank));
        }
        if options.score.is_some() {
            columns.push((field("score", DataType::Float64), Content::OfEntry(|answers| &answers.score)));
        }
        for name in &options.keep {
            columns.push(kept(name).in_file(&atlas.path)?);
        }
        for detail in options.details()? {
            let name = &detail.to_string();
            match detail {
                // `f32` would move a place by a metre.
                Detail::Closest => {
                    let [x, y] = if atlas.ground.is_planar {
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
                    let codes = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
                    let data_type =
                        if labels == Labels::Deferred { codes } else { pick(codes, DataType::Utf8) };
                    columns.push((field(name, data_type), Content::Side));
                }
            }
        }
        let (fields, contents): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(Self { fields: fields.into(), contents })
    }

    pub fn check_against(&self, table: &Schema) -> Result<(), Error> {
        check_names(table.fields().iter().map(|own| own.name()), self.fields.iter().map(|added| added.name()))
    }

    /// For the `nth` column, if it is kept: its position among the blocks' columns, and each block's value.
    pub fn kept(&self, nth: usize) -> Option<(usize, &ArrayRef)> {
        if let Content::Kept(position, values, _) = &self.contents[nth] {
            Some((*position, values))
        } else {
            None
        }
    }

    /// A row for each block that was found, and one for a row that has none. Returns which of the
    /// chunk's rows each is, unless they are just the piece's, and the columns.
    pub fn columns(&self, piece: &Piece<'_>) -> Result<(Option<UInt32Array>, Vec<ArrayRef>), Fault> {
        let (answers, found) = (&piece.answers, &piece.answers.matches.blocks);
        let listing = (answers.k > 1 || !answers.offsets.is_empty()).then(|| Listing::new(piece));
        let by_row = |entries: ArrayRef| match &listing {
            // Taking nothing would lose a dictionary's labels.
            Some(listing) if !listing.entries.is_empty() => take(&entries, &listing.entries, None),
            _ => Ok(entries),
        };
        let is_found = valid(found.len(), |entry| found[entry].is_some());
        let positions = || found.iter().map(|block| block.map_or(0, |block| block.index() as i64));
        let blocks = by_row(Arc::new(Int64Array::new(positions().collect(), is_found.clone())))?;
        let numbers = |values: &[f64], is_found: Option<&NullBuffer>| -> ArrayRef {
            let is_number = valid(values.len(), |entry| !values[entry].is_nan());
            Arc::new(Float64Array::new(
                values.to_vec().into(),
                NullBuffer::union(is_found, is_number.as_ref()),
            ))
        };
        let column = |(content, field): (&Content, &Arc<Field>)| -> Result<ArrayRef, Fault> {
            let array: ArrayRef = match content {
                Content::Block => blocks.clone(),
                Content::Kept(_, _, Labels::Deferred) => return Ok(Arc::new(NullArray::new(blocks.len()))),
                Content::Kept(_, values, _) if values.is_empty() => {
                    arrow_array::new_null_array(values.data_type(), blocks.len())
                }
                Content::Kept(_, values, _) => take(values, &blocks, None)?,
                Content::OfEntry(column) => by_row(numbers(column(answers), is_found.as_ref()))?,
                Content::Rank => {
                    let ranks =
                        listing.as_ref().map_or_else(|| vec![1; blocks.len()], |all| all.ranks.clone());
                    Arc::new(Int64Array::new(ranks.into(), blocks.nulls().cloned()))
                }
                Content::Count => Arc::new(Int64Array::new(
                    answers.counts.iter().map(|&count| i64::from(count)).collect(),
                    valid(piece.x.len(), |row| !piece.x[row].is_nan()),
                )),
                Content::Total => numbers(&answers.totals, None),
                Content::Inside => by_row(Arc::new(BooleanArray::from(answers.inside.clone())))?,
                Content::Side => {
                    let codes: Int8Array = answers
                        .side
                        .iter()
                        .map(|side| side.map(|side| i8::from(side == Side::Right)))
                        .collect();
                    let names = Arc::new(StringArray::from(vec!["left", "right"]));
                    by_row(Arc::new(DictionaryArray::new(codes, names)))?
                }
            };
            Ok(cast(&array, field.data_type())?)
        };
        let columns = self.contents.iter().zip(&self.fields).map(column).collect::<Result<_, _>>()?;
        Ok((listing.map(|listing| listing.sources), columns))
    }
}

/// `None` if all are.
fn valid(len: usize, is_valid: impl Fn(usize) -> bool) -> Option<NullBuffer> {
    (!(0..len).fold(true, |all, at| all & is_valid(at)))
        .then(|| BooleanBuffer::collect_bool(len, is_valid).into())
}

/// For each row of the output, where a point can have several blocks.
struct Listing {
    /// Its row in the chunk.
    sources: UInt32Array,
    /// Its entry in the answers, or null.
    entries: UInt32Array,
    ranks: Vec<i64>,
}

impl Listing {
    fn new(Piece { rows, answers, .. }: &Piece<'_>) -> Self {
        let room = rows.len().max(answers.matches.len());
        let (mut sources, mut entries, mut ranks) =
            (Vec::with_capacity(room), Vec::with_capacity(room), Vec::with_capacity(room));
        for (nth, row) in rows.clone().enumerate() {
            let all = answers.entries(nth);
            let found =
                answers.matches.blocks[all.clone()].iter().take_while(|block| block.is_some()).count();
            entries.extend((all.start..all.start + found).map(|entry| entry as u32));
            ranks.extend(1..found as i64 + 1);
            if found == 0 {
                entries.push(0);
                ranks.push(0);
            }
            sources.resize(entries.len(), row as u32);
        }
        let is_found = valid(ranks.len(), |row| ranks[row] > 0);
        Self { sources: sources.into(), entries: UInt32Array::new(entries.into(), is_found), ranks }
    }
}
