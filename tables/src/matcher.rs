//! Putting the options' question to each chunk of the points.

pub(crate) mod ground;
mod locator;
mod pairing;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use arrow_schema::Schema;
use geo_types::Geometry;
use nearblock::{
    Answers, Blocks, Columns, Index, KeyColumn, Planar, Points, Query, Question, Rows, Space, Wgs84,
};

use crate::chunk::Chunk;
use crate::error::{Fault, InFile};
use crate::input::Input;
use crate::layer::{Choice, Layer};
use crate::location::{Table, is_missing, parse_number};
use crate::pipeline::guarded;
use crate::report::Report;
use crate::source::Source;
use crate::{Error, Options};
use ground::Ground;
use locator::{Locator, Places};
use pairing::Pairing;

/// The most blocks that are found for one piece of a chunk, which bounds its output.
const PIECE_ENTRIES: usize = 1 << 16;

pub(crate) struct Matcher {
    pub input: Input,
    pub layer: Layer,
    pub ground: Ground,
    query: AnyQuery,
    locator: Locator,
    matching: Option<Pairing>,
    excluding: Option<Pairing>,
    /// The points' columns that a formula may read.
    formula_columns: Vec<usize>,
    report: Mutex<Report>,
}

enum AnyQuery {
    Planar(Query<Planar>),
    Wgs84(Query<Wgs84>),
}

/// What was found for some of a chunk's rows.
pub(crate) struct Piece<'a> {
    pub rows: Range<usize>,
    pub answers: Answers,
    /// Each of those rows' x or longitude, which is NaN if it has no usable location.
    pub x: &'a [f64],
}

impl Matcher {
    /// `learns_all_keys` is for [`Input::open`], and `per` is a further column of the blocks that is needed.
    pub fn new(options: &Options, per: Option<&String>, learns_all_keys: bool) -> Result<Self, Error> {
        let (points, blocks) = (&options.points, &options.blocks);
        let choice =
            Choice { name: options.points_layer.as_deref(), option: "--points-layer", needs: &|_| true };
        let input = guarded(points, || {
            Input::open(points, &options.named_location(), choice, learns_all_keys).in_file(points)
        })?;
        // Taking a column for needed when it is not only costs time.
        let texts = [&options.matching, &options.exclude, &options.filter, &options.score, &options.total]
            .into_iter()
            .flatten();
        let named =
            unquoted(&texts.chain(&options.keep).chain(per).cloned().collect::<String>().to_lowercase());
        let needs = |name: &str| named.contains(&unquoted(&name.to_lowercase()));
        let choice = Choice { name: options.layer.as_deref(), option: "--layer", needs: &needs };
        let layer = guarded(blocks, || {
            Layer::read(blocks, Source::open(blocks).in_file(blocks)?, choice).in_file(blocks)
        })?;
        let (ground, geometries) = Ground::new(&layer, options).in_file(blocks)?;
        let locator = guarded(points, || Locator::new(&input, &ground, options).in_file(points))?;
        let pair = |text: &Option<String>| {
            text.as_deref().map(|text| Pairing::new(text, &input, &layer.table, options)).transpose()
        };
        let (matching, excluding) = (pair(&options.matching)?, pair(&options.exclude)?);

        let block_values =
            FormulaValues::new(&layer.table, &mentioned(&layer.table.schema, options)).in_file(blocks)?;
        let columns = block_values.columns(&layer.table);
        let mut question = match (options.k, options.total.as_deref()) {
            (Some(k), _) => Question::k_nearest(k),
            (_, Some(formula)) => Question::total(formula),
            _ if options.all => Question::all(),
            _ if options.count => Question::count(),
            _ => Question::nearest(),
        };
        question = question.details(options.details()?).columns(&columns);
        question = options.radius(ground.unit_m())?.into_iter().fold(question, Question::within);
        question = options.filter.as_deref().into_iter().fold(question, Question::filter);
        question = options.score.as_deref().into_iter().fold(question, Question::score);
        question = matching.iter().fold(question, |question, pairing| pairing.matching(question));
        question = excluding.iter().fold(question, |question, pairing| pairing.excluding(question));
        question = if options.boundary { question.boundary() } else { question };

        let mut report =
            Report::new(options, &locator.location, locator.crs.as_ref(), &ground, geometries.len());
        let query = match ground.is_planar {
            true => prepare(Planar, geometries, question, &mut report).map(AnyQuery::Planar),
            false => prepare(Wgs84, geometries, question, &mut report).map(AnyQuery::Wgs84),
        };
        let query = query.map_err(|error| explain(error, &layer.table, blocks))?;
        let formula_columns = mentioned(&input.schema, options);
        Ok(Self {
            input,
            layer,
            ground,
            query,
            locator,
            matching,
            excluding,
            formula_columns,
            report: report.into(),
        })
    }

    /// The points' columns that it reads and `others`, in order.
    pub fn columns_and(&self, others: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let paired = self.matching.iter().chain(&self.excluding).map(|pairing| &pairing.column);
        let named = self.locator.location.columns().into_iter().chain(paired).map(|column| column.position);
        let columns: std::collections::BTreeSet<_> =
            named.chain(self.formula_columns.iter().copied()).chain(others).collect();
        columns.into_iter().collect()
    }

    /// Shows `take` the answers to all of a chunk's rows, in order.
    pub fn answer(
        &self,
        chunk: &Chunk,
        take: &mut dyn FnMut(Piece<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let path = &self.input.path;
        let places = self.locator.places(chunk).in_file(path)?;
        let find = |pairing: &Option<Pairing>| {
            pairing.as_ref().map(|pairing| pairing.find(chunk)).transpose().in_file(path)
        };
        let (keys, ids) = (find(&self.matching)?, find(&self.excluding)?);
        let values = FormulaValues::new(chunk, &self.formula_columns).in_file(path)?;
        let (columns, report) =
            (values.columns(chunk), || self.report.lock().expect("nothing panics under the lock"));

        report().count_rows(&places.x, places.zeros);
        if let Some((keys, pairing)) = keys.as_ref().zip(self.matching.as_ref()) {
            let strays = keys.is_found().enumerate().filter(|pair| !pair.1);
            report().count_stray_keys(
                strays.filter_map(|(row, _)| chunk.value(row, pairing.column.position).ok()?),
            );
        }
        let mut take = |piece: Result<(Range<usize>, Answers), nearblock::Error>| {
            let (rows, answers) = piece.map_err(|error| explain(error, chunk, path))?;
            report().count_answers(&answers);
            take(Piece { x: &places.x[rows.clone()], rows, answers })
        };
        let extras = ([keys.as_ref(), ids.as_ref()], &columns);
        match &self.query {
            AnyQuery::Planar(query) => for_each_piece(Planar, query, &places, extras, &mut take),
            AnyQuery::Wgs84(query) => for_each_piece(Wgs84, query, &places, extras, &mut take),
        }
    }

    /// Fails if no row had a usable location.
    pub fn finish(&self) -> Result<Report, Error> {
        let report = self.report.lock().expect("nothing panics under the lock").clone();
        report.check().in_file(&self.input.path).map(|()| report)
    }
}

fn prepare<S: Space>(
    space: S,
    geometries: Vec<Option<Geometry>>,
    question: Question<'_>,
    report: &mut Report,
) -> Result<Query<S>, nearblock::Error> {
    let blocks = Blocks::from_geometries(space, geometries)?;
    let query = Index::new(&blocks)?.prepare(question)?;
    (report.unusable_blocks, report.lost_blocks) = (blocks.unusable(), query.lost_to_missing());
    Ok(query)
}

type Answered = Result<(Range<usize>, Answers), nearblock::Error>;

fn for_each_piece<S: Space>(
    space: S,
    query: &Query<S>,
    places: &Places,
    ([keys, ids], columns): ([Option<&KeyColumn>; 2], &Columns<'_>),
    take: &mut dyn FnMut(Answered) -> Result<(), Error>,
) -> Result<(), Error> {
    let rows = Rows::from(Points::new(space, &places.x, &places.y).expect("the columns have one length"))
        .columns(columns);
    match query
        .pieces(ids.into_iter().fold(keys.into_iter().fold(rows, Rows::keys), Rows::ids), PIECE_ENTRIES)
    {
        Ok(mut pieces) => pieces.try_for_each(take),
        Err(error) => take(Err(error)),
    }
}

fn explain(error: nearblock::Error, table: &Chunk, path: &std::path::Path) -> Error {
    match error {
        nearblock::Error::NotANumber { column, row, text } => {
            Error::within(path, table.fault(row, format!("`{column}` is used as a number, but is `{text}`")))
        }
        nearblock::Error::TooLarge | nearblock::Error::TooManyResults(_) => Error::within(path, error),
        _ => Error::usage(error),
    }
}

fn unquoted(text: &str) -> String {
    text.replace(['"', '\'', '`'], "")
}

/// The columns whose names stand somewhere in a formula.
fn mentioned(schema: &Schema, options: &Options) -> Vec<usize> {
    let formulas: Vec<_> = [&options.filter, &options.score, &options.total]
        .into_iter()
        .flatten()
        .map(|text| unquoted(text))
        .collect();
    let is_mentioned = |&column: &usize| {
        formulas
            .iter()
            .any(|formula| formula.contains(&format!(".{}", unquoted(schema.field(column).name()))))
    };
    (0..schema.fields().len()).filter(is_mentioned).collect()
}

/// Some columns of a table, as formulas take them.
struct FormulaValues<'a>(Vec<(usize, Values<'a>)>);

enum Values<'a> {
    Numbers(Vec<f64>),
    Text(Vec<Option<Cow<'a, str>>>),
}

impl<'a> FormulaValues<'a> {
    fn new(table: &'a Chunk, columns: &[usize]) -> Result<Self, Fault> {
        let read = |&column: &usize| {
            if let Some(numbers) = table.typed_numbers(column)? {
                return Ok((column, Values::Numbers(numbers)));
            }
            let mut texts = table.values(column)?;
            let is_decimal = |text: &&mut Cow<'_, str>| {
                text.contains(',') && !is_missing(text) && parse_number(text, true).is_some()
            };
            if table.has_decimal_commas() {
                texts
                    .iter_mut()
                    .flatten()
                    .filter(is_decimal)
                    .for_each(|text| *text = text.replace(',', ".").into());
            }
            Ok((column, Values::Text(texts)))
        };
        columns.iter().map(read).collect::<Result<_, Fault>>().map(Self)
    }

    /// The table's other columns are there by name alone, for a mistake to be told the nearest.
    fn columns(&self, table: &Chunk) -> Columns<'_> {
        let name = |column: usize| table.schema.field(column).name();
        let named = (0..table.schema.fields().len())
            .take(1_000)
            .fold(Columns::new(), |all, column| all.numbers(name(column), Vec::new()));
        self.0.iter().fold(named, |all, (column, values)| match values {
            Values::Numbers(numbers) => all.numbers(name(*column), numbers),
            Values::Text(texts) => all.text(name(*column), texts.iter().map(Option::as_deref)),
        })
    }
}
