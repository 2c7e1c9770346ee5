//! Parquet, a row group for each part.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_schema::{Fields, Schema, SchemaRef};
use arrow_select::take::take;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};

use super::Rows;
use super::file::Destination;
use crate::error::Fault;
use crate::location::Table;

/// A file whose columns are copied without being decoded, where each row gives one row.
pub(crate) struct Splice {
    pub(super) path: PathBuf,
    pub(super) metadata: Arc<ParquetMetaData>,
}

pub(super) struct Writer {
    file: Mutex<SerializedFileWriter<Destination>>,
    /// For the columns that are encoded here.
    fields: Fields,
    factory: ArrowRowGroupWriterFactory,
    splice: Option<Splice>,
}

pub(crate) struct Group {
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl Writer {
    pub fn new(
        destination: Destination,
        schema: &SchemaRef,
        added: &Fields,
        splice: Option<Splice>,
    ) -> Result<Self, Fault> {
        let whole = Schema::new_with_metadata(
            schema.fields().iter().chain(added).cloned().collect::<Fields>(),
            schema.metadata().clone(),
        );
        // Other readers look for GeoParquet's and pandas' notes beside Arrow's.
        let mut notes: Vec<_> =
            whole.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
        notes.sort_by(|a, b| a.key.cmp(&b.key));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_key_value_metadata(Some(notes));
        // Measurements seldom repeat.
        let measured = added
            .iter()
            .filter(|field| field.data_type().is_floating())
            .map(|field| ColumnPath::from(&field.name()[..]));
        let mut properties = measured
            .fold(properties, |properties, column| properties.set_column_dictionary_enabled(column, false))
            .build();
        add_encoded_arrow_schema_to_metadata(&whole, &mut properties);
        let properties = Arc::new(properties);

        let encoded = Arc::new(if splice.is_some() { Schema::new(added.clone()) } else { whole });
        let root = ArrowSchemaConverter::new().convert(&encoded)?.root_schema_ptr();
        let factory = ArrowRowGroupWriterFactory::try_new(
            &SerializedFileWriter::new(io::sink(), root.clone(), properties.clone())?,
            encoded.clone(),
        )?;
        let copied = splice.iter().flat_map(|splice| splice.metadata.file_metadata().schema().get_fields());
        let root = Type::group_type_builder(root.name())
            .with_fields(copied.chain(root.get_fields()).cloned().collect())
            .build()?;
        let file = SerializedFileWriter::new(destination, root.into(), properties)?;
        Ok(Self { file: file.into(), fields: encoded.fields().clone(), factory, splice })
    }

    pub fn group(&self) -> Result<Group, Fault> {
        Ok(Group { columns: self.factory.create_column_writers(0)?, rows: 0 })
    }

    pub fn encode(
        &self,
        group: &mut Group,
        &Rows { chunk, sources, added }: &Rows<'_>,
    ) -> Result<usize, Fault> {
        let is_whole = sources.values().iter().copied().eq(0..chunk.rows() as u32);
        let own = (0..self.fields.len() - added.len()).map(|column| -> Result<_, Fault> {
            let array = chunk.array(column)?;
            Ok(if is_whole { array } else { take(&array, sources, None)? })
        });
        let mut writers = group.columns.iter_mut();
        for (field, array) in self.fields.iter().zip(own.chain(added.iter().cloned().map(Ok))) {
            for (leaf, writer) in compute_leaves(field, &array?)?.iter().zip(writers.by_ref()) {
                writer.write(leaf)?;
            }
        }
        group.rows += sources.len();
        Ok(group.columns.iter().map(ArrowColumnWriter::memory_size).sum())
    }

    pub fn write(&self, columns: Vec<ArrowColumnChunk>, row_group: usize) -> Result<(), Fault> {
        if columns.is_empty() {
            return Ok(());
        }
        let mut file = self.file.lock().map_err(|_| "another thread failed to write it")?;
        let mut group = file.next_row_group()?;
        if let Some(Splice { path, metadata }) = &self.splice {
            let (source, copied) = (File::open(path)?, metadata.row_group(row_group));
            for column in copied.columns() {
                // Its indexes and filters are left behind.
                let metadata = column
                    .clone()
                    .into_builder()
                    .set_bloom_filter_offset(None)
                    .set_bloom_filter_length(None)
                    .build()?;
                let (bytes_written, rows_written) =
                    (column.compressed_size() as u64, copied.num_rows() as u64);
                group.append_column(
                    &source,
                    ColumnCloseResult {
                        bytes_written,
                        rows_written,
                        metadata,
                        bloom_filter: None,
                        column_index: None,
                        offset_index: None,
                    },
                )?;
            }
        }
        columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
        Ok(group.close().map(drop)?)
    }

    pub fn finish(self) -> Result<Destination, Fault> {
        Ok(self.file.into_inner().map_err(|_| "another thread failed to write it")?.into_inner()?)
    }
}

impl Group {
    /// No columns if it has no rows.
    pub(super) fn close(self) -> Result<Vec<ArrowColumnChunk>, Fault> {
        Ok(self
            .columns
            .into_iter()
            .filter(|_| self.rows > 0)
            .map(ArrowColumnWriter::close)
            .collect::<Result<_, _>>()?)
    }
}
