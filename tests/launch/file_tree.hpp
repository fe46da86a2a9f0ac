// A fixture that stands in for a part of /sys.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace shoal::job {

class FileTree : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void put(const std::string& file, const std::string& contents) {
    const std::filesystem::path path = root_ + "/" + file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents;
  }

  const std::string root_ = testing::TempDir() + "tree-" + std::to_string(getpid());
};

}  // namespace shoal::job
