"""From stored values to what models read: normalisation, scaling, feature selection and PCA."""
