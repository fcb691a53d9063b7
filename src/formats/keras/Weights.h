// Gives the layers of a model their weights. Both functions throw if the file has more or fewer than the layers need.
#pragma once

#include "formats/keras/Hdf5.h"
#include "formats/keras/Model.h"

namespace tensmith::keras {

/// From the weights of a .keras archive, whose groups mirror the layers by their classes.
void readWeightsByClass(const Hdf5& file, Model& model);

/// From an .h5 file, which has one flat list for each layer of the outermost model.
void readWeightsByList(const Hdf5& file, Model& model);

} // namespace tensmith::keras
