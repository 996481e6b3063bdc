// Fills floating-point feeds with a fixed pattern in [0, 1). Other arguments stay zero, which is
// the value that is most often a valid index or count.
static void FillFeeds(firnc::Model &model) {
  for (int i = 0; i < model.num_args() - model.num_variables(); ++i) {
    const firnc_tensor &feed = model.info().arguments[i];
    const auto fill = [&](auto *data) {
      for (size_t j = 0; j < feed.bytes / sizeof *data; ++j) data[j] = (j * 37 + 11) % 101 / 101.0f;
    };
    if (feed.type == FIRNC_F32) fill(static_cast<float *>(model.arg_data(i)));
    if (feed.type == FIRNC_F64) fill(static_cast<double *>(model.arg_data(i)));
  }
}

static void RunOrExit(firnc::Model &model) {
  if (model.Run()) return;
  std::fprintf(stderr, "FAILED: %s\n", model.error_msg().c_str());
  std::exit(1);
}
