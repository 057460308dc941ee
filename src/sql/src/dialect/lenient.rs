//! A sqlparser dialect that accepts every syntax that cannot be mistaken for another.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, GenericDialect};

#[derive(Debug)]
pub struct Lenient;

macro_rules! accept {
    ($($feature:ident)*) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for Lenient {
    /// The parser allows some syntax only to dialects that it knows by type.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        GenericDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        GenericDialect.is_identifier_part(c)
    }

    accept! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax
        supports_aggregate_order_by_with_empty_args supports_aliased_function_args supports_array_join_syntax
        supports_array_typedef_with_brackets supports_array_typedef_with_parentheses supports_bang_not_operator
        supports_bitwise_shift_operators supports_comma_join_constraint supports_comma_separated_trim
        supports_comparison_in_between_low_bound supports_connect_by supports_cross_join_constraint
        supports_cte_materialization supports_cte_without_as supports_data_type_signed_suffix
        supports_dictionary_syntax supports_double_ampersand_operator supports_extract_comma_syntax
        supports_filter_during_aggregation supports_from_first_select supports_global_in supports_group_by_expr
        supports_group_by_with_modifier supports_in_empty_list supports_in_table_expression supports_insert_set
        supports_interpolate supports_interval_options supports_lambda_functions supports_lambda_keyword_syntax
        supports_left_associative_joins_without_parens supports_limit_by supports_limit_comma
        supports_literal_prefix_in_qualified_name supports_map_literal_with_angle_brackets
        supports_map_typedef_with_parentheses supports_match_against supports_match_recognize
        supports_named_fn_args_with_assignment_operator supports_notnull_operator
        supports_object_name_double_dot_notation supports_order_by_all supports_outer_join_operator
        supports_parens_around_table_factor supports_pipe_operator supports_prewhere
        supports_projection_trailing_commas supports_select_expr_star supports_select_format
        supports_select_item_multi_column_alias supports_select_wildcard_except supports_select_wildcard_exclude
        supports_select_wildcard_ilike supports_select_wildcard_rename supports_select_wildcard_replace
        supports_settings supports_singular_value_keyword supports_struct_literal
        supports_subquery_as_function_arg supports_table_inheritance_markers supports_table_partitions
        supports_table_versioning supports_tilde_like_match_operator supports_try_convert
        supports_tuple_element_access supports_unpivot_expr supports_update_order_by supports_values_as_table_factor
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg supports_with_fill
        supports_xml_expressions
    }
}
